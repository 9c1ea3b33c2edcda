"""The ways in which one column's name may be typed."""

from collections import Counter
from collections.abc import Sequence

from mapfold.model.formats import Lookups

#: A byte-order mark, spaces and joiners of no width, and marks of direction.
_UNSEEN = "\ufeff\u200b\u200c\u200d\u2060\u200e\u200f\u202a\u202c"
#: What is left of a byte-order mark that some program has read as Latin-1.
_GARBLED_MARK = "\xef\xbb\xbf"


def bare(name: str) -> str:
    """Without what nobody types or sees around it."""
    return name.removeprefix(_GARBLED_MARK).strip().strip(_UNSEEN).strip()


def folded(name: str) -> str:
    """What a column's name has in common with other ways to type it."""
    if not name.isascii():
        from unicodedata import normalize

        name = normalize("NFC", bare(name))
    return name.strip().casefold()


def respellings(names: Sequence[str], lookups: Lookups) -> dict[str, str]:
    """For each column that the mapper asks for only in another spelling, the mapper's."""
    missing = {folded(name): name for name in sorted(lookups.names - lookups.exact - set(names))}
    keys = list(map(folded, names)) if missing else []
    # NumPy and many instruments write the header as a comment.
    if keys and keys[0] not in missing:
        keys[0] = keys[0].removeprefix("#").lstrip()
    alike = Counter(keys)
    return {
        name: missing[key]
        for name, key in zip(names, keys)
        if key in missing and alike[key] == 1 and name not in lookups.names
    }


def as_read(names: Sequence[str], lookups: Lookups) -> list[str]:
    """A file's columns as the mapper is to get them. Raises ValueError if it would miss one."""
    respelled = respellings(names, lookups)
    if lookups.complete:
        # Such a mapper never sees a row's keys, so nothing else can tell that they have changed.
        return [respelled.get(name, name) for name in names]
    for name, asked in respelled.items():
        # `get` would give None for every row, and the job would seem to work.
        if asked in lookups.optional or lookups.names.isdisjoint(names):
            raise ValueError(
                f"this file spells {asked!r} as {name!r}. A mapper that sees whole rows must use "
                "the file's spelling"
            )
    return list(names)
