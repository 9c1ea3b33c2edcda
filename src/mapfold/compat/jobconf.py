"""The environment of a task, in which Hadoop shows it the job's properties."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from mapfold.config.hadoop_names import RENAMED
from mapfold.model.events import Phase
from mapfold.planner.plan import StepPlan
from mapfold.sources.base import Split
from mapfold.tasks.context import Context

OUTPUT_FOLDER = "mapreduce.task.output.dir"

_OLD_NAMES = {new: old for old, new in RENAMED.items()} | {
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.length": "map.input.length",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
    OUTPUT_FOLDER: "mapred.work.output.dir",
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": (
        "key.value.separator.in.input.line"
    ),
}
_NEW_NAMES = {old: new for new, old in _OLD_NAMES.items()}
_UNDERSCORES = bytes(byte if bytes([byte]).isalnum() else ord("_") for byte in range(256))


def spellings(name: str) -> list[str]:
    """A property's name, and then its name in the other generation of Hadoop if it has one."""
    other = _OLD_NAMES.get(name) or _NEW_NAMES.get(name)
    return [name, other] if other else [name]


def variable(name: str) -> str:
    """Written so that the compiler can work it out for a constant name."""
    return name.encode("ascii", "replace").translate(_UNDERSCORES).decode()


def normalised(properties: Mapping[str, object]) -> dict[str, str]:
    """Under their current names, and spelled as Java would. None unsets a property."""
    return {
        _NEW_NAMES.get(name, name): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in properties.items()
        if value is not None
    }


def of_task(plan: StepPlan, phase: Phase, context: Context) -> dict[str, str]:
    job, number = f"mapfold_{plan.number + 1:04d}", context.number
    task = f"{job}_{phase[0]}_{number:06d}"
    return {
        "mapreduce.job.id": f"job_{job}",
        "mapreduce.job.reduces": str(plan.reducers if plan.reducer else 0),
        "mapreduce.task.id": f"task_{task}",
        "mapreduce.task.attempt.id": f"attempt_{task}_{context.attempt - 1}",
        "mapreduce.task.ismap": str(phase == "map").lower(),
        "mapreduce.task.partition": str(number),
    }


def of_input(splits: list[Split], uri: Callable[[Split], str]) -> dict[str, str]:
    """For neighbouring splits of one file."""
    if not splits:
        return {}
    return {
        "mapreduce.map.input.file": uri(splits[0]),
        "mapreduce.map.input.start": str(getattr(splits[0], "start", 0)),
        "mapreduce.map.input.length": str(sum(split.size for split in splits)),
    }


def location_of(split: Split) -> str:
    """An absolute path, or a URL."""
    return str(getattr(getattr(split, "file", None), "location", split.source))


def hadoop_uri(split: Split) -> str:
    location = location_of(split)
    return f"file:{location}" if location.startswith("/") else location


def mrjob_uri(split: Split) -> str:
    """mrjob leaves a relative path as it was typed."""
    return f"file://{split.source}" if location_of(split).startswith("/") else split.source


@contextmanager
def exported(properties: Mapping[str, str], variables: Mapping[str, str] = {}) -> Iterator[None]:
    """Job code and the programs that it starts see both; `variables` are set as they are named."""
    new = {variable(each): text for name, text in properties.items() for each in spellings(name)}
    new.update(variables)
    before = {name: os.environ[name] for name in new if name in os.environ}
    os.environ.update(new)
    try:
        yield
    finally:
        for name in new:
            os.environ.pop(name, None)
        os.environ.update(before)
