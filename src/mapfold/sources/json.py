"""JSON values, one after another and laid out in any way. Such a file cannot be split.

Each value is a record, except that an array gives its items, which are read one at a time.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from mapfold.model.errors import JobError
from mapfold.model.formats import Format, Lookups
from mapfold.model.settings import Settings
from mapfold.sources.base import Batch, Records, RecordTooLong
from mapfold.sources.blocks import BLOCK_SIZE
from mapfold.sources.contents import Contents
from mapfold.sources.files import File, FileSplit, Splitter
from mapfold.sources.json_names import checked
from mapfold.sources.jsonl import not_json
from mapfold.sources.lines import with_lf
from mapfold.sources.marks import FENCE
from mapfold.sources.streams import Stream, read, undecodable

_SPACE = re.compile(r"[ \t\n]*")
#: Between values there may also be the marks of files that were joined, and Markdown's fences.
_GAP = re.compile(rf"(?:[ \t\n\ufeff\x1a]+|{FENCE}\n)*+")
#: An item is whole only once this is seen after it: `1` may be the start of `1.5`.
_AFTER_ITEM = re.compile(r"[ \t\n]*([,\]])[ \t\n]*")
#: A token that the end of the text has cut, such as `-Infinit`, begins within this of that end.
_LONGEST_TOKEN = 12


class JsonSplit(FileSplit):
    def __init__(self, file: File, encoding: str, max_record_size: int, lookups: Lookups) -> None:
        super().__init__(file, 0, file.size)
        self.encoding, self.max_record_size, self.lookups = encoding, max_record_size, lookups

    def read(self) -> Iterator[Batch]:
        with self.file.open() as stored, Contents(self.file, stored, 0, self.size) as contents:
            text = contents.text(self.encoding)
            values = Values(text, self.source, self.encoding, self.max_record_size)
            yield from contents.metered(checked(values.batches(), self.lookups, self.source))

    def first_line(self) -> int:
        return 1


class Values:
    """Reads the records of a stream of UTF-8. `limit` is the longest that one may be."""

    def __init__(self, stream: Stream, source: str, encoding: str, limit: int) -> None:
        self._stream = stream
        self._source, self._encoding, self._limit = source, encoding, limit
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")()
        self._decode = json.JSONDecoder().raw_decode
        #: What is read and not yet used, with LF for each line break, and where in the file it is.
        self._text = ""
        self._line = 1
        self._column = 0
        self._held_back = ""
        self._ended = False
        #: What must come next: a value, an array's first item or its end, or a later item.
        self._next: Literal["value", "first", "item"] = "value"
        #: The line on which the next batch begins.
        self._reported = 1

    def batches(self) -> Iterator[Records]:
        while True:
            self._read_more()
            while (batch := self._whole_records()).records or batch.span:
                yield batch
            if self._ended:
                return
            if len(self._text) > self._limit:
                raise RecordTooLong

    def _whole_records(self) -> Records:
        text, records, lines = self._text, list[Any](), list[int]()
        line, counted, at = self._line - self._reported, 0, 0
        while True:
            if self._next != "item" or not records:
                at = self._past_brackets(text, at)
                if at == len(text) and (self._next == "value" or not self._ended):
                    break
            try:
                record, end = self._decode(text, at)
                if self._next == "value":
                    self._check_end(text, end)
                elif after := _AFTER_ITEM.match(text, end):
                    end, self._next = after.end(), "item" if after[1] == "," else "value"
                else:
                    problem = "Expecting ',' or ']'"
                    raise json.JSONDecodeError(problem, text, _past(_SPACE, text, end))
            except (ValueError, RecursionError) as error:
                # Records before a fault are given first, so that errors come in the file's order.
                if records or self._may_be_unfinished(error):
                    break
                raise self._invalid(error, at) from None
            line, counted, at = line + text.count("\n", counted, at), at, end
            records.append(record)
            lines.append(line)
        self._drop(at)
        span, self._reported = self._line - self._reported, self._line
        return Records(records, span, lines)

    def _past_brackets(self, text: str, at: int) -> int:
        """Where the next record begins, past any arrays that open or are empty."""
        while True:
            at = _past(_GAP if self._next == "value" else _SPACE, text, at)
            if self._next == "value" and text.startswith("[", at):
                self._next = "first"
            elif self._next == "first" and text.startswith("]", at):
                self._next = "value"
            else:
                return at
            at += 1

    def _check_end(self, text: str, end: int) -> None:
        """A bare number or word needs a gap after it, or `2024-1-5` would be three records."""
        if text[end - 1] in '}"' or (self._ended and end == len(text)):
            return
        if _past(_GAP, text, end) == end:
            raise json.JSONDecodeError("Extra data", text, end)

    def _may_be_unfinished(self, error: Exception) -> bool:
        if self._ended or not isinstance(error, json.JSONDecodeError):
            return False
        return error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _LONGEST_TOKEN

    def _read_more(self) -> None:
        data = read(self._stream, max(BLOCK_SIZE, len(self._text)))
        self._ended = not data
        try:
            text = self._held_back + self._decoder.decode(data, final=self._ended)
        except UnicodeDecodeError as error:
            self._text += with_lf(self._held_back + error.object[: error.start].decode())
            self._drop(len(self._text))
            raise self._error(undecodable(self._encoding)) from None
        # A CR at the end may be half of a CRLF.
        self._held_back = "\r" if text.endswith("\r") and data else ""
        self._text += with_lf(text.removesuffix(self._held_back))
        if self._ended and self._text.endswith("```"):
            self._text += "\n"

    def _drop(self, size: int) -> None:
        self._line += self._text.count("\n", 0, size)
        last = self._text.rfind("\n", 0, size)
        self._column = size - last - 1 if last >= 0 else self._column + size
        self._text = self._text[size:]

    def _invalid(self, error: Exception, item: int) -> JobError:
        at = getattr(error, "pos", item)
        columns_before = 0 if "\n" in self._text[:at] else self._column
        self._drop(at)
        if self._ended and not self._text:
            return self._error("the JSON never closes: the file has been cut off")
        return self._error(not_json(error, columns_before, self._next == "item"))

    def _error(self, problem: str) -> JobError:
        return JobError(problem, self._source, self._line)


def _past(blanks: re.Pattern[str], text: str, at: int) -> int:
    match = blanks.match(text, at)
    assert match
    return match.end()


def json_format(
    format: Format, settings: Settings, lookups: Callable[[], Lookups] = Lookups
) -> Splitter:
    encoding, found = settings.encoding or "utf-8", lookups()
    return lambda file, size: [JsonSplit(file, encoding, settings.max_record_size, found)]
