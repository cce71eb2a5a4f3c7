import pytest

from cagecount.services.archive import Archive
from cagecount.site import load_site
from tests.support import LAYOUT


@pytest.fixture
def archive(tmp_path):
    cages = "".join(f"\n  {name}: {{layouts: [{LAYOUT}]}}" for name in ("../a", "b"))
    (tmp_path / "site.yaml").write_text(f"timezone: Europe/Oslo\ncages:{cages}")
    return Archive(load_site(tmp_path), "../a")
