import pytest

from cagecount.errors import CagecountError
from cagecount.services.recordings.moving import move_store
from cagecount.site import load_site
from tests.support import add_recording


@pytest.mark.parametrize("place", ["gs://farm/store", "x/../store/inner"])
def test_the_store_moves_to_no_place_that_would_lose_it(archive, place):
    add_recording(archive)
    with pytest.raises(CagecountError):
        move_store(archive.site, place)
    assert load_site(archive.site.folder).store == "store"


def test_a_moved_sites_file_stays_private(archive):
    (path := archive.site.folder / "site.yaml").chmod(0o600)
    move_store(archive.site, "elsewhere")
    assert (load_site(path.parent).store, path.stat().st_mode & 0o777) == ("elsewhere", 0o600)
