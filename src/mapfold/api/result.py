"""`Result`: what a run gives back to Python."""

import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from mapfold.model.counters import Counters
from mapfold.sinks.base import BadRecord
from mapfold.system.folders import new_scratch


class Result:
    """The pairs of a run, in output order. They stay on disk for as long as this object lives."""

    def __init__(self) -> None:
        claim = new_scratch()
        weakref.finalize(self, claim.remove)
        self.folder = claim.path
        self.counters: Counters = {}
        #: Those that `skip_bad` left out.
        self.bad_records: Sequence[BadRecord] = ()
        #: For each step that has a mapper: "compiled", or "interpreted: " and the reason.
        self.tiers: dict[int, str] = {}

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        yield from self.as_source().pairs()

    def __getstate__(self) -> dict[str, Any]:
        """The pairs go along, since their folder lasts only as long as this very object."""
        from pathlib import Path

        files = {path.name: path.read_bytes() for path in map(Path, self.as_source().locations)}
        return {**vars(self), "folder": files}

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
        first = [repr(pair) for _, pair in zip(range(6), self)]
        return f"<mapfold.Result [{', '.join([*first[:5], '...'] if first[5:] else first)}]>"
