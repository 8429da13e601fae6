"""Random seeds that depend on names, never on sample order or core count."""

import hashlib


def seed_from(*labels: object) -> int:
    """A 31-bit seed that is the same for the same labels on every machine."""
    digest = hashlib.sha256("\0".join(map(str, labels)).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1
