"""Boxes, their files and their splits."""

from cagecount.labels.boxes import Boxes
from cagecount.labels.scan import Scan

__all__ = ["Boxes", "Scan"]
