"""From labels and known counts to a registered model, and the paper's study."""
