"""The typed site file."""

from cagecount.site.file import init_site, load_site
from cagecount.site.schema import Layout, Mount, Site, key_part

__all__ = ["Layout", "Mount", "Site", "init_site", "key_part", "load_site"]
