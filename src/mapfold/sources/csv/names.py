"""The keys under which a mapper finds the cells of a CSV row."""

from collections import Counter

from mapfold.model.formats import Lookups
from mapfold.sources.csv.syntax import folded, listed


def column_names(cells: list[str], lookups: Lookups) -> tuple[str, ...]:
    """From a header's cells. Raises ValueError if they cannot serve this mapper."""
    names = cells
    if names.count("") > 1:
        names = [name or f"column {number}" for number, name in enumerate(names, 1)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"the header names the column {name!r} {times} times. Rename one, or name the columns "
            "in the job: format = mapfold.Csv(fieldnames=[...], skip=LINES_ABOVE_THE_DATA)"
        )
    respelled = _respellings(names, lookups)
    if lookups.complete:
        # Such a mapper never sees a row's keys, so nothing else can tell that they have changed.
        names = [respelled.get(name, name) for name in names]
    # Otherwise `get` would give None for every row, and the job would seem to work.
    if lookups.names and lookups.names.isdisjoint(names) and (lookups.complete or respelled):
        spelling = "".join(f"It spells {respelled[name]!r} as {name!r}. " for name in respelled)
        raise ValueError(
            f"the mapper reads {listed(sorted(lookups.names))}, but this file's columns are "
            f"{listed(names)}. {spelling}If those are not its names, set format = mapfold.Csv(...) "
            "with the delimiter, the lines to skip above the header, or fieldnames if it has none"
        )
    return tuple(names)


def _respellings(names: list[str], lookups: Lookups) -> dict[str, str]:
    """For each column that the mapper asks for only in another case, the mapper's spelling."""
    missing = {folded(name): name for name in sorted(lookups.names - lookups.exact - set(names))}
    near = [name for name in names if folded(name) in missing]
    alike = Counter(map(folded, near))
    return {
        name: missing[folded(name)]
        for name in near
        if alike[folded(name)] == 1 and name not in lookups.names
    }
