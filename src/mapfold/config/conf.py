"""Files of properties, and the `${name}` placeholders in them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mapfold.config.hadoop_names import current_name
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.settings import MB, OPTIONS, show_size

MAX_FILE_SIZE = 4 * MB
MAX_VALUE_LENGTH = MB
MAX_NESTING = 32


class Property(NamedTuple):
    name: str
    value: str
    #: Where it was written, for messages: a file, or `-D`.
    origin: str
    #: What a relative path in its value starts from.
    folder: str = ""

    @classmethod
    def literal(cls, name: str, value: str, origin: str) -> "Property":
        """One in whose value nothing is a placeholder."""
        return cls(name, value.replace("${", "$${"), origin)


class _Unset(UsageError):
    pass


def read_conf(path: str) -> list[Property]:
    """A Java properties file or Hadoop's XML, in the order written and with nothing expanded."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
        if len(data) > MAX_FILE_SIZE:
            raise ValueError(f"it is over {show_size(MAX_FILE_SIZE)}")
        pairs = _xml(data) if path.lower().endswith(".xml") else _java(data)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: this is not UTF-8; save it as UTF-8") from None
    except (ValueError, SyntaxError, LookupError) as error:
        raise UsageError(f"cannot read {path} as settings: {error}") from None
    return [Property(name, value, path, os.path.dirname(path)) for name, value in pairs]


def _java(data: bytes) -> list[tuple[str, str]]:
    import javaproperties

    text = data.decode("utf-8-sig")
    if text.lstrip().startswith("<"):
        raise ValueError("the name of an XML file must end in .xml")
    lines = [line.decode() for line in text.encode().splitlines()]
    trimmed = map(_trimmed, lines, [*lines[1:], ""])
    return javaproperties.loads("\n".join(trimmed), object_pairs_hook=list)


def _trimmed(line: str, following: str) -> str:
    """Java keeps the blanks that end a line, which nobody can see. Here only an escaped one stays.

    Above an indented line, a backslash before blanks was meant to continue the value.
    """
    bare = line.rstrip(" \t")
    escapes = (len(bare) - len(bare.rstrip("\\"))) % 2
    return bare if following.startswith((" ", "\t")) else line[: len(bare) + escapes]


def _xml(data: bytes) -> list[tuple[str, str]]:
    from xml.etree import ElementTree

    root = ElementTree.fromstring(data)
    if root.tag != "configuration":
        raise ValueError(f"Hadoop's XML starts with <configuration>, not <{root.tag}>")
    pairs = []
    for element in root:
        name = (element.findtext("name") or element.get("name") or "").strip()
        if element.tag != "property" or not name:
            found = element.tag.rpartition("}")[2]
            raise ValueError(f"expected <property> with a <name>, and found <{found}> without")
        value = element.findtext("value") or element.get("value")
        if value is not None:
            # As in Hadoop, an empty value sets nothing. One that is all blanks is a separator.
            pairs.append((name, value.strip() or value))
    return pairs


class Expander:
    """Properties by their current names. A later one replaces an earlier, and may quote it."""

    def __init__(self, properties: Sequence[Property], environment: Mapping[str, str]) -> None:
        self._properties = properties
        self._environment = environment
        self._places: dict[str, list[int]] = {}
        for place, each in enumerate(properties):
            self._places.setdefault(current_name(each.name), []).append(place)
        self._values: dict[int, str] = {}
        self._open: list[int] = []
        #: The names that placeholders have read.
        self.quoted: set[str] = set()

    def expanded(self, leave_unset: bool = False) -> Iterator[Property]:
        """Those in force, as last set. `leave_unset` omits any with an unknown placeholder."""
        for place in sorted(places[-1] for places in self._places.values()):
            each = self._properties[place]
            try:
                yield each._replace(name=current_name(each.name), value=self._value(place))
            except _Unset:
                if not leave_unset or each.name in ("job", OPTIONS["files"].property):
                    raise
                self._open.clear()

    def _value(self, place: int) -> str:
        if place not in self._values:
            if place in self._open:
                circle = [*self._open[self._open.index(place) :], place]
                names = " -> ".join(self._properties[each].name for each in circle)
                raise self._error(f"is defined in a circle: {names}")
            self._open.append(place)
            self._values[place] = self._expand(self._properties[place].value, len(self._open))
            self._open.pop()
        return self._values[place]

    def _expand(self, text: str, depth: int) -> str:
        if depth > MAX_NESTING:
            raise self._error(f"nests placeholders more than {MAX_NESTING} deep")
        result, at = "", 0
        while (start := text.find("${", at)) >= 0:
            if text[at:start].endswith("$"):
                result, at = result + text[at:start] + "{", start + 2
                continue
            end = self._closing(text, start)
            result += text[at:start] + self._placeholder(text[start + 2 : end], depth + 1)
            at = end + 1
            if len(result) > MAX_VALUE_LENGTH:
                raise self._error(f"expands to over {show_size(MAX_VALUE_LENGTH)}")
        return result + text[at:]

    def _closing(self, text: str, start: int) -> int:
        braces = 0
        for at in range(start + 1, len(text)):
            braces += (text[at] == "{") - (text[at] == "}")
            if not braces:
                return at
        raise self._error("has a ${ that is never closed; write $${ to mean those characters")

    def _placeholder(self, inside: str, depth: int) -> str:
        name, colon, default = inside.partition(":")
        if "${" in name:
            name = self._expand(name, depth)
        name = name.strip()
        value = self._find(name)
        if value is not None:
            return value
        if not colon:
            hint = did_you_mean(name, self._places.keys() - {current_name(name)})
            problem = f"uses ${{{name}}}, which is no property or environment variable.{hint}"
            raise _Unset(self._error(problem).args[0])
        # Hadoop spells a default `${env.NAME:-default}`.
        return self._expand(default.removeprefix("-" if name.startswith("env.") else ""), depth)

    def _find(self, name: str) -> str | None:
        places = self._places.get(current_name(name), [])
        if self._open[-1] in places:
            places = places[: places.index(self._open[-1])]
        if places:
            self.quoted.add(current_name(name))
            return self._value(places[-1])
        if name == "user.name":
            from getpass import getuser

            return getuser()
        if name == "user.home":
            return os.path.expanduser("~")
        return self._environment.get(name.removeprefix("env."))

    def _error(self, problem: str) -> UsageError:
        culprit = self._properties[self._open[-1]]
        return UsageError(f"{culprit.origin}: {culprit.name} {problem}")
