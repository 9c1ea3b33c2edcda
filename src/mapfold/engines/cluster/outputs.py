"""Taking a task's pieces off its node: to the output's storage, the next step, or the driver."""

import os
import shutil
from collections.abc import Callable
from operator import is_
from typing import Any, NamedTuple, TypeVar

from mapfold.engines.cluster.inputs import SharedPairs
from mapfold.model.errors import JobError
from mapfold.model.settings import MB, show_size
from mapfold.sinks.base import Piece, Target, Writer
from mapfold.sinks.encoders import PieceFiles
from mapfold.sinks.pairs import PairEncoder
from mapfold.sinks.remote import RemoteTarget
from mapfold.sinks.written import write_parts
from mapfold.storage.paths import RemotePath
from mapfold.system.folders import unique_path
from mapfold.system.pickling import message_offsets

T = TypeVar("T")

#: With no staging folder a piece goes home through the memory of both JVMs.
_LARGEST_CARRIED = 256 * MB
_CUTS_PER_PIECE = 256


class Stash(NamedTuple):
    """The target of a step that another follows."""

    folder: RemotePath

    def open(self) -> Writer:
        raise NotImplementedError("an Outbox stands in for it on the node")


class Homebound(NamedTuple):
    """A piece that its sink expects in a folder on the driver."""

    folder: str
    content: RemotePath | bytes
    size: int

    def fetch(self) -> str:
        with open(unique_path(self.folder, "piece"), "xb") as piece:
            if isinstance(self.content, bytes):
                piece.write(self.content)
            else:
                with self.content.open() as file:
                    shutil.copyfileobj(file, piece, MB)
        return piece.name


def bring_home(piece: Piece) -> Piece:
    return _swapped(piece, lambda part: part.fetch() if isinstance(part, Homebound) else None)


def find(kind: type[T], within: Target | Piece) -> list[T]:
    """The parts of a target or a piece that are of this class."""
    found: list[T] = []
    _swapped(within, lambda part: found.append(part) if isinstance(part, kind) else None)
    return found


def with_outline(target: Target, outline: bytes) -> Target:
    told: Target = _swapped(
        target, lambda part: part._replace(outline=outline) if type(part) is RemoteTarget else None
    )
    return told


class Outbox:
    """On a node, gives each target that writes files a local folder, and later sends them on."""

    def __init__(self, scratch: str, staging: RemotePath | None) -> None:
        self._scratch = scratch
        self._staging = staging
        self._targets: dict[str, PieceFiles | RemoteTarget | Stash] = {}

    def localise(self, target: Target) -> Target:
        local: Target = _swapped(target, self._stand_in)
        return local

    def send(self, piece: Piece) -> Piece:
        return _swapped(piece, self._send)

    def _stand_in(self, target: Any) -> PieceFiles | None:
        if not isinstance(target, PieceFiles | RemoteTarget | Stash):
            return None
        folder = unique_path(self._scratch, "outbox")
        os.mkdir(folder)
        self._targets[folder] = target
        if isinstance(target, Stash):
            return PieceFiles(folder, PairEncoder())
        return (target.pieces if isinstance(target, RemoteTarget) else target)._replace(
            folder=folder
        )

    def _send(self, path: Any) -> Piece:
        target = self._targets.get(path.rpartition("/")[0]) if isinstance(path, str) else None
        if target is None:
            return None
        if isinstance(target, RemoteTarget):
            here = target.pieces._replace(folder=self._scratch)
            return write_parts(here, path, target.stage, target.outline)
        if isinstance(target, Stash):
            return SharedPairs(upload(path, target.folder), _cuts(path))
        size = os.path.getsize(path)
        if self._staging:
            return Homebound(target.folder, upload(path, self._staging), size)
        if size > _LARGEST_CARRIED:
            raise JobError(
                f"a task wrote over {show_size(_LARGEST_CARRIED)}, too much to send through Spark "
                "itself. Name a folder that all nodes can reach with --staging"
            )
        with open(path, "rb") as file:
            return Homebound(target.folder, file.read(), size)


def upload(path: str, folder: RemotePath, suffix: str = "") -> RemotePath:
    copy = folder / (os.urandom(12).hex() + suffix)
    with open(path, "rb") as file:
        copy.upload(file)
    return copy


def _cuts(path: str) -> list[int]:
    offsets = list(message_offsets(path))
    return [*offsets[:: len(offsets) // _CUTS_PER_PIECE + 1], os.path.getsize(path)]


def _swapped(value: Any, swap: Callable[[Any], Any]) -> Any:
    """`value` with each part replaced for which `swap` returns something other than None.

    Targets and pieces are made of tuples and lists, so this finds their paths whatever the format.
    """
    if (new := swap(value)) is not None:
        return new
    if isinstance(value, tuple | list):
        parts = [_swapped(part, swap) for part in value]
        if not all(map(is_, parts, value)):
            return getattr(value, "_make", type(value))(parts)
    return value
