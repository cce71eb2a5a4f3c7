"""A short name for whatever a result depends on."""

import hashlib


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
