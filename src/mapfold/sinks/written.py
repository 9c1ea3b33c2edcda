"""Parts that a cluster's tasks write themselves, straight to the output's storage.

A header or a schema depends on every row of the output, and a task sees only its own. So it writes
under the layout that its own rows give, and reports their *outline*: a piece with the rows left
out. The outlines together give the output's layout. Nearly always every task has used just that.
Any that has not runs again, and is told the whole outline.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from mapfold.sinks.base import all_pieces
from mapfold.sinks.encoders import PieceFiles
from mapfold.storage.paths import RemotePath
from mapfold.system.folders import unique_path


class Uploaded(NamedTuple):
    """A whole part, which waits only to be renamed."""

    path: RemotePath
    size: int


class Written(NamedTuple):
    """The piece of a task that has written its own parts. One with no rows has written none."""

    #: By their partitions' folders, each with a final slash; without partitions, by "".
    parts: Mapping[str, Uploaded]
    #: That of the layout which they have.
    outline: bytes


def upload_part(files: PieceFiles, pieces: Sequence[str], stage: RemotePath) -> Uploaded:
    local = unique_path(files.folder, "part")
    files.encoder.place(pieces, local)
    part = Uploaded(stage / os.urandom(12).hex(), os.path.getsize(local))
    with open(local, "rb") as file:
        os.unlink(local)
        part.path.upload(file)
    return part


def write_parts(files: PieceFiles, piece: str, stage: RemotePath, known: bytes) -> Written:
    """On a node. `known` is the outline of the whole output, if the task is running again."""
    if not os.path.getsize(piece):
        return Written({}, b"")
    divided = files.encoder.divide({"": [piece]})
    outline = known + files.encoder.outline(all_pieces(divided))
    joining = for_outline(files, outline)
    parts = {folder: upload_part(joining, own, stage) for folder, own in divided.items()}
    return Written(parts, outline)


def whole_outline(written: Sequence[Written]) -> bytes:
    return b"".join(dict.fromkeys(each.outline for each in written))


def for_outline(files: PieceFiles, outline: bytes) -> PieceFiles:
    """With the encoder that joins the parts of an output of this outline."""
    with open(unique_path(files.folder, "outline"), "xb") as piece:
        piece.write(outline)
    divided = files.encoder.divide({"": [piece.name]})
    return files._replace(encoder=files.encoder.for_output(all_pieces(divided)))


def misfits(files: PieceFiles, written: Sequence[Written]) -> list[int]:
    """The places of those whose layout is not the output's. A JobError if no layout fits all."""

    @cache
    def layout(outline: bytes) -> object:
        return for_outline(files, outline).encoder.layout

    wanted = layout(whole_outline(written))
    return [n for n, each in enumerate(written) if each.parts and layout(each.outline) != wanted]
