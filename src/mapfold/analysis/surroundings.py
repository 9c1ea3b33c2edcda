"""Whether job code reads anything but its arguments and variables, and so may differ between runs.

Of the standard library, only what is listed here is trusted. Other libraries are trusted unless
the code names something of theirs that is known to read the clock or draw random numbers. What
they do unasked, and which files the code opens, is seen as it runs (`engines/cache/guard.py`).
"""

import ast
import sys
from collections.abc import Iterator

from mapfold.analysis.reach import Reach, Use
from mapfold.analysis.syntax import definition
from mapfold.model.steps import Reason

CLOCK, ENVIRONMENT, CHANCE = "reads the clock", "reads the environment", "draws random numbers"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TRUSTED = _words("""
    abc array ast base64 binascii bisect blake2 builtins bz2 calendar cmath codecs collections
    collections_abc colorsys contextlib copy copyreg csv dataclasses datetime decimal difflib email
    encodings enum fnmatch fractions functools hashlib heapq hmac html io ipaddress itertools json
    keyword logging lzma marshal math md5 numbers operator pathlib pickle pprint pyexpat quopri re
    reprlib sha1 sha2 sha256 sha3 sha512 shlex sre statistics string struct textwrap tomllib
    graphlib traceback types typing unicodedata warnings weakref weakrefset xml elementtree
    zlib zoneinfo
""")
#: Not the other modules of their packages.
_TRUSTED_MODULES = _words("http http.cookies urllib urllib.parse")
_PATHS = _words("basename commonpath commonprefix dirname isabs join normpath split splitext")
_TRUSTED_IN_PART = {
    "genericpath": _PATHS,
    "gzip": _words("BadGzipFile GzipFile decompress open"),
    "locale": _words("atof atoi currency delocalize format_string strcoll strxfrm"),
    "os": _words("PathLike fsdecode fsencode"),
    "posix": _words("fspath"),
    "posixpath": _PATHS,
    "socket": _words("inet_aton inet_ntoa inet_ntop inet_pton"),
    "sys": _words("exc_info exit float_info getsizeof intern version_info"),
    "time": _words("asctime ctime gmtime localtime mktime sleep strftime strptime struct_time"),
    "uuid": _words("SafeUUID UUID uuid3 uuid5"),
    "zipfile": _words("BadZipFile ZipFile"),
}
_NOW = _words("now today utcnow")
_UNTRUSTED = {
    "builtins": _words("__import__ breakpoint eval exec globals id input"),
    "email": _words("formatdate localtime make_msgid"),
}
#: These read the clock unless they are given so many arguments.
_DEFAULTS_TO_NOW = {
    **{("time", name): 1 for name in _words("asctime ctime gmtime localtime")},
    ("time", "strftime"): 2,
}
#: By package, or by a name in `os`.
_MEANINGS = {
    **dict.fromkeys(_words("time dateparser"), CLOCK),
    **dict.fromkeys(_words("_Environ environ expanduser expandvars getenv"), ENVIRONMENT),
    **dict.fromkeys(_words("faker random secrets urandom uuid"), CHANCE),
}
#: What a `Path` tells of the file system without opening a file.
_ASKING_PATHS = _words("""
    absolute cwd exists expanduser glob home is_dir is_file is_symlink iterdir lstat owner readlink
    resolve rglob samefile stat walk
""")
#: Ways to a variable that no name leads to.
_BACK_DOORS = _words("__globals__ __subclasses__ f_globals")


def libraries_of(reach: Reach) -> set[str]:
    """The installed packages that it uses, other than Python's and mapfold."""
    packages = {use.module.partition(".")[0] for use in reach.uses}
    return packages - sys.stdlib_module_names - {"mapfold", "None"}


def outside_reads(reach: Reach) -> Iterator[Reason]:
    for use in reach.uses:
        if text := _what_it_reads(use):
            yield use.place._replace(text=text)
    has_libraries = bool(libraries_of(reach))
    has_paths = any(use.module.startswith("pathlib") for use in reach.uses)
    for name, place in reach.attributes.items():
        if name in _NOW:
            yield place._replace(text=CLOCK)
        elif name == "random" and has_libraries:
            yield place._replace(text=CHANCE)
        elif name in _BACK_DOORS or (has_paths and name in _ASKING_PATHS):
            yield place._replace(text=f"uses {name}, whose result may differ between runs")
    # As in `Timestamp("now")`.
    if has_libraries or any(use.name == "getattr" and use.mention for use in reach.uses):
        yield from (reach.texts[word]._replace(text=CLOCK) for word in _NOW & reach.texts.keys())
    yield from reach.unseen


def _what_it_reads(use: Use) -> str | None:
    parts, name = use.module.split("."), use.name
    package = parts[0].removeprefix("_")
    if name in _NOW:
        return CLOCK
    if parts[0] not in sys.stdlib_module_names:
        # It takes from today whatever the text leaves out, such as the year.
        if (package, name) == ("dateutil", "parse") and not _is_given(use, keyword="default"):
            return f"{CLOCK}: parse has no default="
        return CHANCE if "random" in parts else _MEANINGS.get(package)
    if least := _DEFAULTS_TO_NOW.get((package, name)):
        return None if _is_given(use, least) else CLOCK
    if name in _UNTRUSTED.get(package, ()):
        trusted = False
    elif package in _TRUSTED_IN_PART:
        trusted = name in _TRUSTED_IN_PART[package] or name == "__name__"
    else:
        trusted = package in _TRUSTED or use.module in _TRUSTED_MODULES
    if trusted:
        return None
    shown = package if name in ("", "__name__") else name
    unknown = f"uses {shown}, whose result may differ between runs"
    return _MEANINGS.get(package) or _MEANINGS.get(name) or unknown


def _is_given(use: Use, least: int = 0, keyword: str | None = None) -> bool:
    """Whether the function that mentions it only ever calls it, and with these arguments."""
    if not (use.mention and (tree := definition(use.mention[0]))):
        return False
    word = use.mention[1]

    def is_it(node: ast.AST) -> bool:
        # The `strftime` of `moment.strftime` is a method.
        owner = getattr(getattr(node, "value", None), "id", None)
        is_method = owner in use.mention[0].__code__.co_varnames if use.mention else False
        return word in (getattr(node, "id", None), getattr(node, "attr", None)) and not is_method

    def is_full(call: ast.Call) -> bool:
        given = [each for each in call.args if not isinstance(each, ast.Starred)]
        given = [each for each in given if getattr(each, "value", each) is not None]
        return len(given) >= least and keyword in (None, *(each.arg for each in call.keywords))

    nodes = list(ast.walk(tree))
    calls = {node.func for node in nodes if isinstance(node, ast.Call) and is_full(node)}
    return all(node in calls for node in nodes if is_it(node))
