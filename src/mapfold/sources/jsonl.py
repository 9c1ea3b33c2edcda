"""JSON Lines."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from mapfold.model.formats import Format, Lookups
from mapfold.model.settings import Settings
from mapfold.sources.base import Batch, Records, Unreadable
from mapfold.sources.blocks import Parsed, gathered
from mapfold.sources.contents import Contents
from mapfold.sources.files import File, Splitter
from mapfold.sources.json_names import checked
from mapfold.sources.lines import Lines
from mapfold.sources.marks import FENCE
from mapfold.sources.streams import undecodable
from mapfold.sources.text import TextSplit, text_splitter
from mapfold.system.memory import Buffer

#: A bracket alone on a line, or a brace and then a name. No file of JSON Lines begins so.
_INDENTED = re.compile(
    rf'\ufeff?\s*(?:{FENCE}\s*)?(?:\[[ \t]*[\r\n]|\{{[ \t]*[\r\n]\s*"(?:[^"\\]|\\.)*"\s*:)'
)
#: How what people take for JSON begins where it stops being JSON, and what to tell them.
_HABITS = {
    ("//", "/*", "#"): ". JSON has no comments",
    ("'", "None", "True", "False"): ". This looks like Python's repr; write it with json.dumps",
    ("ObjectId(", "ISODate("): ". This looks like mongosh's output; write it with mongoexport",
}


class JsonLines(NamedTuple):
    """Each line, ended by LF, CRLF or CR, is one of three things.

    - Empty, only spaces and tabs, or a Markdown fence: no record.
    - Valid UTF-8 that `json.loads` accepts: the record is what it returns, of whatever type.
    - Anything else: unreadable.
    """

    #: The file's own, for messages.
    encoding: str
    name: str = "jsonl"

    def cut(self, buffer: Buffer, size: int) -> int:
        return Lines(self.encoding).cut(buffer, size)

    def parse(self, data: bytes | memoryview) -> Iterator[Records | Unreadable]:
        from msgspec.json import decode

        # msgspec is several times quicker than json, and agrees with it on all that it accepts.
        lines = bytes(data).splitlines()
        try:
            records = list(map(decode, lines))
        except (ValueError, RecursionError):
            return gathered(self._parse_line(line, decode) for line in lines)
        return iter([Records(records, len(records))])

    def _parse_line(self, line: bytes, decode: Any) -> Parsed:
        if not line.strip(b" \t"):
            return [], 1
        try:
            return [decode(line)], 1
        except (ValueError, RecursionError):
            import json
        if re.fullmatch(FENCE.encode(), line):
            return [], 1
        try:
            return [json.loads(line.decode())], 1
        except UnicodeDecodeError:
            return Unreadable(line, undecodable(self.encoding))
        except (ValueError, RecursionError) as error:
            cause = not_json(error)
            if line.strip() in (b"[", b"{", b"[{") or line.rstrip().endswith(b"},"):
                cause += ". If its values span lines, or are an array's items, use --format json"
            return Unreadable(line, cause)


class JsonLinesSplit(TextSplit):
    """A file of indented values, as `jq` and `mongoexport --pretty` write, is read as JSON."""

    #: Set for the split that begins a file.
    lookups = Lookups()

    @staticmethod
    def is_by_line(head: bytes, encoding: str) -> bool:
        return not _INDENTED.match(head.decode(encoding, "replace"))

    def _batches(self, contents: Contents) -> Iterator[Batch]:
        return checked(self._unchecked(contents), self.lookups, self.source)

    def _unchecked(self, contents: Contents) -> Iterator[Batch]:
        if self.is_by_line(contents.head, self.encoding):
            return super()._batches(contents)
        from mapfold.sources.json import Values

        text = contents.text(self.encoding)
        return Values(text, self.source, self.encoding, self.max_record_size).batches()


def not_json(error: Exception, columns_before: int = 0, after_comma: bool = False) -> str:
    """The cause to give for what `json` raised. The arguments tell what came before its text."""
    from json import JSONDecodeError

    if isinstance(error, RecursionError):
        return "this JSON is nested too deeply"
    if isinstance(error, JSONDecodeError):
        problem = f"{error.msg.removesuffix(' at')} at column {columns_before + error.colno}"
        rest, before = error.doc[error.pos : error.pos + 9], error.doc[: error.pos].rstrip()
        habit = next((habit for start, habit in _HABITS.items() if rest.startswith(start)), "")
        if (before.endswith(",") if before else after_comma) and rest.startswith(("]", "}")):
            habit = ". JSON allows no comma after the last item"
        return f"this is not valid JSON: {problem}{habit}"
    return f"this JSON cannot be read: {error}"


def jsonl_format(
    format: Format, settings: Settings, lookups: Callable[[], Lookups] = Lookups
) -> Splitter:
    encoding, found = settings.encoding or "utf-8", lookups()
    cut = text_splitter(JsonLines(encoding), encoding, settings, by_line=True, kind=JsonLinesSplit)

    def split(file: File, size: int) -> Sequence[Any]:
        splits: Sequence[Any] = cut(file, size)
        if splits:
            splits[0].lookups = found
        return splits

    return split
