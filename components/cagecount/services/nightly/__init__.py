"""What is due, its scoring, and telling the farm."""
