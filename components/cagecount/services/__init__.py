"""Adapters to what lies outside the process: the store, MLflow, Optuna and notifications."""
