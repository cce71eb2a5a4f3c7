"""From a recording's detections to the number of fish in the cage."""
