"""Text on its way into the history: storable, and without secrets."""

import re
import sys
from collections.abc import Iterable, Sequence

from mapfold.model.secrets import redact, redact_property
from mapfold.model.settings import KB

MASK = "***"
MAX_SOURCE = 256 * KB
MAX_PROPERTY = 4096

#: Masking a shorter value wherever it occurs would garble logs, and so give it away.
_SHORTEST_SECRET = 4
#: A secret of fewer letters than this may be a part of an ordinary word, and is left there.
_LONG_WORD = 7
#: Most text has none of these, and then no pattern is compiled.
_HINTS = (
    *("passw", "passph", "secret", "token", "credential"),
    *(
        f"{kind}{mark}key"
        for kind in ("access", "account", "api", "encryption", "private")
        for mark in ("", *"._-")
    ),
)
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), ord('"'), ord("\\"))}


class Scrubber:
    """Masks the passwords of URLs, and a run's own secrets wherever they turn up."""

    def __init__(self, properties: Sequence[tuple[str, str]], locations: Iterable[str]) -> None:
        secrets = {v for name, v in properties if redact_property(name, v) == MASK}
        for url in (*locations, *(value for _, value in properties)):
            before, masked, _ = redact(url).partition(f":{MASK}@")
            if masked:
                secrets.add(url[len(before) + 1 : url.rindex("@")])
        long = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._secrets = sorted(long, key=len, reverse=True)

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if secret.isalpha() and len(secret) < _LONG_WORD:
                text = re.sub(rf"(?<![^\W\d_]){secret}(?![^\W\d_])", MASK, text)
            else:
                text = text.replace(secret, MASK)
        if "://" in text:
            # Line by line, since most have no URL and are then not searched.
            text = "\n".join(map(redact, text.split("\n")))
        return storable(text)

    def code(self, text: str) -> str:
        """Also masks the literal in `password = "..."`."""
        if _hints(text):
            assignment = r"""\b(\w+)(["'\]]*(?:: *str)? *[=:] *[rbf]?)(["'])([^\n]+?)\3"""
            text = re.sub(
                assignment,
                lambda m: f"{m[1]}{m[2]}{m[3]}{redact_property(m[1], m[4])}{m[3]}",
                text,
            )
        return self.text(text)


def is_masked(name: str, value: str) -> bool:
    """Whether `value` is what the history has in place of one that it does not keep."""
    if value.startswith(f"{MASK} a ") or value[MAX_PROPERTY:] == MASK:
        return True
    return MASK in value and redact_property(name, value.replace(MASK, "x")) == value


def _hints(text: str) -> bool:
    """True of anything that `model.secrets` would take for the name of a secret."""
    return any(map(text.lower().__contains__, _HINTS))


def storable(text: str) -> str:
    """A file name that is not UTF-8 holds surrogates, which SQLite refuses."""
    return text.encode(errors="backslashreplace").decode()


def to_json(item: object) -> str:
    """For plain data with finite numbers. Importing `json` would cost more than the history."""
    if isinstance(item, str):
        return f'"{storable(item.translate(_ESCAPES))}"'
    if isinstance(item, dict):
        return "{" + ",".join(f"{to_json(k)}:{to_json(v)}" for k, v in item.items()) + "}"
    if isinstance(item, list | tuple):
        return "[" + ",".join(map(to_json, item)) + "]"
    return "null" if item is None else str(item).lower()


def frames_in(traceback: str) -> list[tuple[str, int]]:
    """The file and line of each, outermost first."""
    return [(path, int(n)) for path, n in re.findall(r'File "(.*?)", line (\d+)', traceback)]


def read_source(path: str) -> str | None:
    """A file or notebook cell as it is now. None if it is missing, huge or not text."""
    cell = getattr(sys.modules.get("linecache"), "cache", {}).get(path, ())
    if cell[1:2] == (None,):
        return "".join(cell[2])[:MAX_SOURCE]
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SOURCE + 1) if file.seekable() else b""
    except OSError:
        return None
    return data.decode(errors="replace") if 0 < len(data) <= MAX_SOURCE and 0 not in data else None
