"""Editing a text file in the browser without changing what the user did not touch."""

import hashlib
import io
import os
import re
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from mapfold.history.text import storable
from mapfold.model.errors import UsageError
from mapfold.model.settings import MB, show_size
from mapfold.web import folders
from mapfold.web.pages import Question
from mapfold.web.roots import Place

MAX_EDITABLE = MB

_BOM = "\ufeff"


class Document(NamedTuple):
    #: With LF, the only line ending that a browser's text box has.
    text: str = ""
    newline: str = "\n"
    bom: str = ""
    #: Of the stored bytes. Empty for a file that does not exist yet.
    digest: str = ""


def read(place: Place) -> Document:
    data = _stored(place)
    if len(data) > MAX_EDITABLE:
        raise UsageError(f"{place.name} is over {show_size(MAX_EDITABLE)}, too large to edit here")
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError(f"{place.name} is not UTF-8 text, so editing it here would damage it")
    newline, *others = set(re.findall(r"\r\n?|\n", text)) or {"\n"}
    if others:
        raise UsageError(f"{place.name} mixes line endings, which editing it here would change")
    bom = _BOM if text.startswith(_BOM) else ""
    text = text.removeprefix(bom).replace(newline, "\n")
    return Document(text, newline, bom, _digest(data))


def save(place: Place, text: str, digest: str) -> str:
    """`digest` is that of the document which the user began with. Returns the new one."""
    now = _digest(_stored(place)) if place.path.stat() else ""
    if now != digest:
        copy = _free_name(place)
        fate = "has changed" if now else "has been moved or deleted"
        raise Question(
            f"{place.name} {fate} since you opened it.",
            {
                f"Save as {copy}": {"name": copy},
                "Overwrite it" if now else "Make it again": {"digest": now},
            },
        )
    return save_as(place, text, like=place, replace=bool(now))


def save_as(place: Place, text: str, like: Place | None = None, replace: bool = False) -> str:
    """With the line endings and byte-order mark of `like`, if that is still text."""
    old = Document()
    with suppress(OSError, UsageError):
        old = read(like) if like else old
    data = (old.bom + text.replace("\n", old.newline)).encode(errors="replace")
    if len(data) > MAX_EDITABLE:
        raise UsageError(f"the text is over {show_size(MAX_EDITABLE)}; upload it as a file")
    folders.store(place, io.BytesIO(data), replace)
    return _digest(data)


def _free_name(place: Place) -> str:
    stem, suffix = os.path.splitext(storable(place.name))
    names = (f"{stem}-{number}{suffix}" for number in count(2))
    return next(name for name in names if not (place.parent / name).own_path.stat())


def _stored(place: Place) -> bytes:
    with place.path.open() as file:
        return file.read(MAX_EDITABLE + 1)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
