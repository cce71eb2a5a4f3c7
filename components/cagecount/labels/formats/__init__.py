"""Labelling tools' exports: boxes drawn on pictures. One module a format."""

from cagecount.labels.formats.drawn import Drawn
from cagecount.labels.formats.export import Export, open_export

__all__ = ["Drawn", "Export", "open_export"]
