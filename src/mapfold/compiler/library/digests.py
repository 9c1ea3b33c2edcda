"""`hashlib.md5(text.encode()).hexdigest()` and the like, which CPython computes."""

import hashlib
import zlib
from typing import Any

from mapfold.compiler.library.text import Encoded
from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import Native, Static, unsupported
from mapfold.compiler.runtime.text.strings import Str


def _hexdigest(algorithm: str, text: str) -> str:
    return str(getattr(hashlib, algorithm)(text.encode()).hexdigest())


def _crc32(text: str) -> int:
    return zlib.crc32(text.encode())


def _text(data: Any) -> Any:
    if not isinstance(data, Encoded):
        unsupported()
    return data.text


class Digest(Native):
    stands_for = type(hashlib.sha256())
    algorithm: Static[str]
    text: Str

    def hexdigest(self) -> Any:
        return cpython.call(_hexdigest, str, self.algorithm, self.text)


def openssl_md5(data: Any, /) -> Digest:
    return Digest("md5", _text(data))


def openssl_sha1(data: Any, /) -> Digest:
    return Digest("sha1", _text(data))


def openssl_sha256(data: Any, /) -> Digest:
    return Digest("sha256", _text(data))


def crc32(data: Any, /) -> Any:
    return cpython.call(_crc32, int, _text(data))
