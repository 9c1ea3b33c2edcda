"""Telling whether a file still holds the bytes that it held when it was listed.

A file may grow, as a log does, since only the listed bytes are read. HDFS's own client is not told
a file's inode, so there the access time stands in for it: a new file has a new one, and appending
leaves it alone. Reading renews it, but only after an hour, and then a checksum has to decide.
"""

import zlib

from mapfold.storage.store import Entry, Fetch

_END = 64 << 10
_HOUR = 3_600_000


def checksum(size: int, fetch: Fetch) -> str:
    """Of both ends of the first `size` bytes."""
    if not size:
        return ""
    length = min(size, _END)
    return ".".join(f"{zlib.crc32(fetch(at, length)):x}" for at in sorted({0, size - length}))


def still_holds(now: Entry, listed: Entry, fetch: Fetch) -> bool:
    if now.size < listed.size:
        return False
    if now.identity and listed.identity:
        return now.identity == listed.identity
    if now.modified == listed.modified or 0 != now.accessed == listed.accessed:
        return True
    renewed = not now.accessed or now.accessed - listed.accessed >= _HOUR
    return renewed and now.size > listed.size and checksum(listed.size, fetch) == listed.identity
