"""What is known of a run's output columns apart from their values: its code, and its input."""

import pickle
from collections.abc import Sequence
from functools import partial

from mapfold.jobs.definition import Definition
from mapfold.model.columns import Columns
from mapfold.model.steps import Step, named_inputs
from mapfold.sinks.encoders import Encoder
from mapfold.sources.base import Source, Split
from mapfold.sources.files import Files

#: Of a run with more inputs than this, as a shell's wildcard makes, the first stand for the rest.
_MOST_SAMPLES = 8


def expect(encoder: Encoder, job: Definition, sources: Sequence[Source], keep: str | None) -> None:
    """Leave the output, and any Result in the folder `keep`, a way to find out if they need to."""
    encoder.expect(lambda: expected(job, _samples(sources)))
    if keep is not None:
        with open(f"{keep}/samples", "wb") as file:
            pickle.dump(_samples(sources), file)


def expect_now(encoder: Encoder, job: Definition, sources: Sequence[Source]) -> None:
    """For an encoder that goes to a cluster's nodes, which write parts with it."""
    encoder.expect(partial(dict, expected(job, _samples(sources))))


def _samples(sources: Sequence[Source]) -> list[Split]:
    """A split of each input that may have a schema. Making them reads nothing."""
    samples: list[Split] = []
    for source in sources[:_MOST_SAMPLES]:
        if isinstance(source, Files):
            for file in [file for file in source.files if file.size][:1]:
                samples += source.splitter(file, file.size + 1)[:1]
        elif hasattr(source, "types"):  # A frame.
            samples += source.splits(source.size + 1)
    return samples


def expected(job: Definition, samples: Sequence[Split]) -> Columns:
    from mapfold.planner.yields import expected_columns
    from mapfold.sources.schemas import record_type

    steps = [step for step in job.steps if isinstance(step, Step)]
    if len(steps) < len(job.steps):  # An mrjob class's are wrappers, whose code tells nothing.
        return {}
    if named_inputs(steps[0].mapper):  # They may disagree, so only the code after them counts.
        steps[0] = steps[0]._replace(mapper=None)
    return expected_columns(steps, record_type(samples), list(job.columns or ()))


def expected_of_result(job: Definition, keep: str) -> Columns:
    with open(f"{keep}/samples", "rb") as file:
        return expected(job, pickle.load(file))
