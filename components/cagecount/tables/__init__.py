"""CSV and xlsx files as people save them: any separator, title rows, and their own spellings."""

from cagecount.tables.dates import read_times
from cagecount.tables.grid import read_table
from cagecount.tables.row import Row

__all__ = ["Row", "read_table", "read_times"]
