"""The store, Label Studio, MLflow, Optuna and Apprise, and the steps that join them."""
