"""The keys under which a mapper finds the cells of a CSV row."""

from collections import Counter

from mapfold.model.formats import Lookups
from mapfold.sources.csv.syntax import listed
from mapfold.sources.spellings import as_read, bare


def column_names(cells: list[str], lookups: Lookups) -> tuple[str, ...]:
    """From a header's cells. Raises ValueError if they cannot serve this mapper."""
    names = [name if name in lookups.names else bare(name) for name in cells]
    if names.count("") > 1:
        names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"the header names the column {name!r} {times} times. Rename one, or name the columns "
            "in the job: format = mapfold.Csv(fieldnames=[...], skip=LINES_ABOVE_THE_DATA)"
        )
    names = as_read(names, lookups)
    if lookups.complete and lookups.names and lookups.names.isdisjoint(names):
        raise ValueError(
            f"the mapper reads {listed(sorted(lookups.names))}, but this file's columns are "
            f"{listed(names)}. If those are not its names, set format = mapfold.Csv(...) "
            "with the delimiter, the lines to skip above the header, or fieldnames if it has none"
        )
    return tuple(names)
