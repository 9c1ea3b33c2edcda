"""Objects as bytes, for spill files and pipes."""

import io
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import IO, Any

from mapfold.system import numpy

_HEADER = 8

#: Classes that travelled with the job. Both ends know them by a token, so that their instances
#: pickle without the class's code.
_carried: dict[str, type] = {}
_tokens: dict[type, str] = {}
#: The job's sentinels, such as `MISSING = object()`, by token; and the tokens by their ids.
_unique: dict[str, Any] = {}
_unique_tokens: dict[int, tuple[str, Any]] = {}
#: The names of the classes whose instances have been pickled for this run's processes alone.
unnamed_classes: set[str] = set()


def dumps(value: Any, by_name: bool = False, in_bulk: bool = False) -> bytes:
    """For `pickle.loads` in this process, or in any that has the same job.

    With `by_name`, code that another process could not import is an error. `in_bulk` is slower to
    start, and quicker for many small arrays.
    """
    table = numpy.dispatch_table() if in_bulk else None
    has_tokens = _unique or (_carried and not by_name)
    try:
        if not (has_tokens or table):
            return pickle.dumps(value, 5)
        kind = (_Identifying if by_name else _KnowingPickler) if has_tokens else pickle.Pickler
        file = io.BytesIO()
        pickler = kind(file, 5)
        if table:
            pickler.dispatch_table = table
        pickler.dump(value)
        return file.getvalue()
    except (pickle.PicklingError, AttributeError):
        if by_name:
            raise
        # Lambdas and local classes have no name to be found by.
        import cloudpickle

        unnamed_classes.add("a local class or function")
        return bytes(cloudpickle.dumps(value, 5))


def pack_code(value: Any, modules: Iterable[ModuleType] = ()) -> bytes:
    """For `unpack_code` in a process that cannot import `__main__` or `modules`."""
    import cloudpickle

    from mapfold.system.by_value import CodePickler

    # Those of earlier jobs too, since this one may read their results.
    classes = dict(_carried)

    class Recorder(CodePickler):
        def reducer_override(self, item: Any) -> Any:
            reduced = super().reducer_override(item)
            if isinstance(item, type) and reduced is not NotImplemented:
                classes[_tokens.get(item) or f"{os.getpid()}:{id(item)}"] = item
            return reduced

    file = io.BytesIO()
    added = [
        m for m in set(modules) if m.__name__ not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickler = Recorder(file, 5)
        pickler.dump(value)
        pickler.dump(dict(classes))
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)
    _carry(classes)
    return file.getvalue()


def unpack_code(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    value = unpickler.load()
    _carry(unpickler.load())
    return value


def _carry(classes: dict[str, type]) -> None:
    _carried.update(classes)
    _tokens.update({kind: token for token, kind in classes.items()})


def _carried_class(token: str) -> type:
    return _carried[token]


class _Identifying(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if known := _unique_tokens.get(id(item)):
            return _itself, (known[0], type(item), getattr(item, "__dict__", None))
        return NotImplemented


class _KnowingPickler(_Identifying):
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and item in _tokens:
            unnamed_classes.add(item.__name__)
            return _carried_class, (_tokens[item],)
        return super().reducer_override(item)


def keep_identities(objects: Mapping[str, Any]) -> None:
    """From now on these are unpickled as themselves, wherever they have the same tokens."""
    _unique.update(objects)
    _unique_tokens.update({id(each): (token, each) for token, each in objects.items()})


def keeps_identity(item: object) -> bool:
    return id(item) in _unique_tokens


def _itself(token: str, kind: type, attributes: dict[str, Any] | None) -> Any:
    """Or a copy, if this process has no such object or its attributes are others."""
    item = _unique.get(token)
    if type(item) is not kind or getattr(item, "__dict__", None) != attributes:
        item = object.__new__(kind)
        getattr(item, "__dict__", {}).update(attributes or {})
    return item


def write_message(file: IO[bytes], data: bytes | memoryview) -> int:
    """Write `data` after its length, and return the bytes that took."""
    file.write(len(data).to_bytes(_HEADER, "little"))
    file.write(data)
    return _HEADER + len(data)


def read_message(file: IO[bytes]) -> bytes | None:
    """The next message, or None at the end of the file. A cut message is an EOFError."""
    header = file.read(_HEADER)
    if not header:
        return None
    size = int.from_bytes(header, "little")
    data = file.read(size)
    if len(header) < _HEADER or len(data) < size:
        raise EOFError("a message was cut short")
    return data


def read_messages(path: str, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """The messages that begin in a range of a file."""
    with open(path, "rb") as file:
        yield from messages_in(file, start, os.path.getsize(path) if end is None else end)


def messages_in(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    file.seek(start)
    while file.tell() < end:
        data = read_message(file)
        if data is None:
            raise EOFError("a scratch file was cut short")
        yield data


def messages_into(buffer: memoryview, file: io.FileIO, start: int, end: int) -> Iterator[int]:
    """Reads each message straight into `buffer`, and yields its size."""
    while start < end:
        size = int.from_bytes(os.pread(file.fileno(), _HEADER, start), "little")
        file.seek(start + _HEADER)
        if not size or file.readinto(buffer[:size]) != size:
            raise EOFError("a scratch file was cut short")
        start += _HEADER + size
        yield size


def message_offsets(path: str) -> Iterator[int]:
    with open(path, "rb", buffering=0) as file:
        offset = 0
        while header := os.pread(file.fileno(), _HEADER, offset):
            yield offset
            offset += _HEADER + int.from_bytes(header, "little")


def take_messages(buffer: bytearray) -> Iterator[Any]:
    """Remove and unpickle the whole messages that have arrived in `buffer`."""
    while len(buffer) >= (end := _HEADER + int.from_bytes(buffer[:_HEADER], "little")):
        message = pickle.loads(buffer[_HEADER:end])
        del buffer[:end]
        yield message
