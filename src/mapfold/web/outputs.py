"""Whose output lies at a place. Names are reused and folders are moved, so its identity decides."""

from typing import NamedTuple

from mapfold.history.outputs import collection_identity, identity_of
from mapfold.history.reader import open_history
from mapfold.history.runs import Run
from mapfold.model.errors import UsageError
from mapfold.web.local import LocalPath
from mapfold.web.roots import Place, Roots


class Output(NamedTuple):
    place: Place
    identity: str
    #: None if no run in the history left it as it is now.
    author: Run | None

    def is_of(self, run: int) -> bool:
        return self.author is not None and self.author.id == run


def output_at(place: Place, recorded_as: str | None = None) -> Output | None:
    """None if nothing is there. `recorded_as` is a run's own spelling of the place."""
    if place.database:
        location = place.location
        identity = collection_identity(place.database.describe("/".join(place.parts)))
    elif isinstance(path := place.path, LocalPath):
        identity = identity_of(location := path.path, {})
    else:
        identity = identity_of(location := path.url, dict(path.properties))
    if identity is None:
        return None
    with open_history() as history:
        return Output(place, identity, history.author(recorded_as or location, identity))


def place_of(run: Run, roots: Roots) -> Place | None:
    """Where it wrote, if that is within the roots."""
    try:
        return roots.resolve(run.output) if run.output else None
    except UsageError:
        return None
