"""Errors that a user can put right. Each message names the cause and the remedy."""

import errno


class CagecountError(Exception):
    """The command line prints these without a traceback."""


class SiteError(CagecountError):
    """The site file is missing or wrong."""


class RecordingError(CagecountError):
    """A file cannot be read as a recording."""


class ExpiredError(RecordingError):
    """A recording's content was deleted, as the site asks."""


class TableError(CagecountError):
    """A file of counts, labels or events cannot be understood."""


class NotEnoughDataError(CagecountError):
    """Training needs more labels or known counts."""


class ServiceError(CagecountError):
    """A server cannot be reached."""


class LockLostError(ServiceError):
    """Another machine took a lock that this one could not renew."""


class DamagedError(CagecountError):
    """An object in the store, or a model, is not as it was written."""


class DiskFullError(CagecountError):
    """Holds a path on that disk."""

    def __str__(self) -> str:
        return f"The disk that holds {self.args[0]} is full. Free some space; `keep_recordings_days` can keep it so."


class NewerFormatError(CagecountError):
    """A later release wrote something that this one cannot read."""

    def __str__(self) -> str:
        return "The store was written by a newer cagecount. Upgrade this one."


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
