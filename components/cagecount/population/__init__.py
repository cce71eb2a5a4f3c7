"""From recordings to one number a night, and from nights to a trend and its alerts."""
