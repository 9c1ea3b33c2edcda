"""`Result`: what a run gives back to Python."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any

from mapfold.model.columns import Columns
from mapfold.model.counters import Counters
from mapfold.sinks.base import BadRecord
from mapfold.system.folders import new_scratch


class Result:
    """The pairs of a run, in output order. They stay on disk for as long as this object lives.

    As a table, it has the columns and types that Parquet output would have.
    """

    def __init__(self) -> None:
        claim = new_scratch()
        weakref.finalize(self, claim.remove)
        self.folder = claim.path
        self.counters: Counters = {}
        #: Those that `skip_bad` left out.
        self.bad_records: Sequence[BadRecord] = ()
        #: For each step that has a mapper: "compiled", or "interpreted: " and the reason.
        self.tiers: dict[int, str] = {}
        self._declared: Columns | None = None
        self._expected: Callable[[], Columns] = dict

    def expect(self, declared: Columns | None, expected: Callable[[], Columns]) -> None:
        """The job's `columns`, and a way to learn what else is known of them."""
        self._declared, self._expected = declared, expected

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        yield from self.as_source().pairs()

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        return int(self.as_source().length())

    def to_arrow(self) -> Any:
        """A `pyarrow.Table`."""
        from mapfold.api.tables import as_arrow

        return as_arrow(self.as_source(), self._declared, self._expected())

    def to_pandas(self, **options: Any) -> Any:
        """A `pandas.DataFrame`. `options` are those of `pyarrow.Table.to_pandas`."""
        from mapfold.api.tables import as_pandas

        return as_pandas(self.to_arrow(), options)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        import polars

        return polars.from_arrow(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __getstate__(self) -> dict[str, Any]:
        """The pairs go along, since their folder lasts only as long as this very object."""
        from pathlib import Path

        files = {path.name: path.read_bytes() for path in map(Path, self.as_source().locations)}
        return {**vars(self), "folder": files, "_expected": partial(dict, self._expected())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from pathlib import Path

        self.__init__()  # type: ignore[misc]
        for name, data in state.pop("folder").items():
            Path(self.folder, name).write_bytes(data)
        vars(self).update(state)

    def as_source(self) -> Any:
        from mapfold.sinks.pairs import committed_pairs
        from mapfold.sources.pairs import PairFiles

        return PairFiles("an earlier result", committed_pairs(self.folder))

    def __repr__(self) -> str:
        first = [repr(pair) for pair in islice(self, 6)]
        return f"<mapfold.Result [{', '.join([*first[:5], '...'] if first[5:] else first)}]>"

    def _repr_html_(self) -> str:
        from mapfold.api.notebook import SHOWN_ROWS, as_html

        return as_html(list(islice(self, SHOWN_ROWS)), len(self), self._declared)
