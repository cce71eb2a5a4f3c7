"""Frames to Label Studio, and labels from there and from files."""
