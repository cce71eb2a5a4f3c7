import pytest

from cagecount.services.addresses import redact


@pytest.mark.parametrize("address", ["postgresql://me:ab/c@d+e@host/db", "postgresql://host/db?password=ab/c"])
def test_no_password_is_quoted(address):
    assert "ab/c" not in redact(f"no answer at {address}.")
