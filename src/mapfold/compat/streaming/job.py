"""From Streaming's flags and properties to a job."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from mapfold.compat.streaming import fields
from mapfold.compat.streaming.aggregate import aggregate
from mapfold.compat.streaming.commands import Command, words_of
from mapfold.compat.streaming.fields import Cut, class_name, separator, text_of
from mapfold.compat.streaming.lines import split_lines
from mapfold.compat.streaming.step import LineStep, Program, Sorting, Task, unchanged
from mapfold.jobs.definition import Definition
from mapfold.model.errors import UsageError
from mapfold.model.settings import MB, boolean
from mapfold.model.steps import Function
from mapfold.sinks.encoders import Encoder

_HADOOP_BLOCK = 128 * MB
_KEYED = "KeyValueTextInputFormat"

#: Properties that would change the answer, with the only values that mapfold can honour.
_FIXED = {
    **{
        f"stream.{phase}.{way}": "text"
        for phase in ("map", "reduce")
        for way in ("input", "output")
    },
    "mapreduce.job.output.group.comparator.class": "",
    "mapred.output.value.groupfn.class": "",
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.map.skip.maxrecords": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "mapreduce.reduce.skip.maxgroups": "0",
    "stream.recordreader.class": "",
    "aggregate.max.num.unique.values": "",
    "mapreduce.aggregate.max.num.unique.values": "",
}


class Streaming(NamedTuple):
    """The flags that say what the job does."""

    mapper: str | None = None
    combiner: str | None = None
    #: None sorts the lines and leaves them as they are. "NONE" does not even sort them.
    reducer: str | None = None
    partitioner: str | None = None
    inputformat: str | None = None
    outputformat: str | None = None


class PartEncoder(Encoder):
    """Hadoop's text output of bytes: nothing is escaped, and an empty value keeps its TAB."""

    def __init__(self, separator: bytes) -> None:
        self._separator = separator

    def encode(self, keys: list[Any], values: list[Any]) -> bytes:
        return b"\n".join([*map(self._separator.join, zip(keys, values)), b""])


def streaming_job(
    flags: Streaming, conf: Mapping[str, str], variables: Mapping[str, str]
) -> Definition:
    """`conf` has the properties under their current names, and `variables` are from -cmdenv."""
    for name, value in _FIXED.items():
        if conf.get(name, value).strip() != value:
            raise UsageError(f"mapfold does not support {name}={conf[name]}")
    require_class("output format", flags.outputformat, "TextOutputFormat")
    mapper = _mapper(flags, conf)
    combiner = reducer = None
    in_python: Function | None = None
    if flags.reducer == "aggregate":
        in_python = aggregate
    elif flags.reducer != "NONE":
        reducer = _command("reducer", flags.reducer, conf)
        combiner = _command("combiner", flags.combiner, conf)
        in_python = None if reducer else _identity

    cut, reduce_cut = Cut.of(conf, "map"), Cut.of(conf, "reduce")
    sorting = Sorting(
        cut,
        # Hadoop gives a combiner the reducer's separators, and yet its keys must stay the mapper's.
        cut if cut.separator == reduce_cut.separator else reduce_cut,
        fields.comparator(conf),
        fields.partitioner(conf, flags.partitioner),
        separator(conf, "stream.reduce.input.field.separator"),
    )
    output = reduce_cut if reducer else cut
    step = LineStep(mapper, combiner, reducer, sorting, output, conf, variables)
    # A program may keep any state, such as having skipped a header, and nothing can tell.
    plan = step.plan(reducer=in_python)._replace(uncut=_HADOOP_BLOCK)
    encoder = PartEncoder(separator(conf, "mapreduce.output.textoutputformat.separator"))
    return Definition.planned([plan], encoder, name=conf.get("mapreduce.job.name") or "streaming")


def require_class(what: str, name: str | None, *known: str) -> str:
    """The short name of one of the `known` Java classes; by default the first."""
    if name and class_name(name) not in known:
        raise UsageError(f"mapfold does not have the {what} {name}. It has {', '.join(known)}")
    return class_name(name or known[0])


def _mapper(flags: Streaming, conf: Mapping[str, str]) -> Program:
    format = require_class("input format", flags.inputformat, "TextInputFormat", _KEYED)
    command = _command("mapper", flags.mapper, conf)
    if format != _KEYED:
        if command is None:
            raise UsageError("give -mapper a command; to pass lines on as they are, -mapper cat")
        return command
    cut = Cut(separator(conf, "mapreduce.input.keyvaluelinerecordreader.key.value.separator")[:1])
    if command is None:
        return partial(_keyed, cut, Cut.of(conf, "map").separator, unchanged)
    ignored = _switch(conf, "stream.map.input.ignoreKey", False)
    joiner = None if ignored else separator(conf, "stream.map.input.field.separator")
    return partial(_keyed, cut, joiner, command)


def _keyed(
    cut: Cut, joiner: bytes | None, program: Program, chunks: Iterator[bytes], task: Task
) -> Iterator[bytes]:
    """Run `program` on each line's key, `joiner` and value; with no joiner, on its value."""

    def lines() -> Iterator[bytes]:
        for some in split_lines(chunks, task.context):
            keys, values = cut.pairs(some)
            yield PartEncoder(joiner).encode(keys, values) if joiner else b"\n".join([*values, b""])

    return program(lines(), task)


def _command(role: str, text: str | None, conf: Mapping[str, str]) -> Program | None:
    """None for one that would change nothing."""
    if text is None or re.fullmatch(r"org\.apache\.hadoop\.\S+\.Identity(Mapper|Reducer)", text):
        return None
    if re.fullmatch(r"([a-z]\w*\.){2,}[A-Z][\w$]*", text) and not os.path.exists(text):
        raise UsageError(f"the {role} {text} is a Java class, which mapfold cannot run")
    strict = _switch(conf, "stream.non.zero.exit.is.failure", True)
    prefix = conf.get("stream.stderr.reporter.prefix") or "reporter:"
    return Command(role, words_of(text, role), os.getcwd(), 0 if strict else 255, prefix).run


def _switch(conf: Mapping[str, str], name: str, default: bool) -> bool:
    try:
        return boolean(conf.get(name, default))
    except ValueError as error:
        raise UsageError(f"{name} must be {error}, not {conf[name]!r}") from None


def _identity(key: str | tuple[Any, ...], values: Iterable[str]) -> Iterator[tuple[bytes, bytes]]:
    data = text_of(key).encode("latin-1")
    return ((data, value.encode("latin-1")) for value in values)
