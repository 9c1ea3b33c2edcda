"""A run declared by properties: its job, inputs and output as well as its settings."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mapfold.config.conf import Expander, Property
from mapfold.config.options import resolve
from mapfold.jobs.loading import shipped_jobs
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.secrets import redact
from mapfold.model.settings import OPTIONS, Settings
from mapfold.planner.properties import Variable
from mapfold.system.plugins import scheme_of

INPUT_NAMES = ("input.path", "mongo.input.uri", "mapreduce.input.fileinputformat.inputdir")
OUTPUT_NAMES = ("output.path", "mongo.output.uri", "mapreduce.output.fileoutputformat.outputdir")
#: With a name after it, this stands for the argument `NAME=PATH`.
_NAMED_INPUT = "input.path."

#: Ignoring one of these would change the answer. Each has the values that mean "as usual".
_REFUSED = {
    "mapreduce.output.textoutputformat.separator": (("\t",), "use --output-format csv"),
    "mongo.input.fields": (("", "{}"), "the mapper gets whole documents"),
    "mongo.input.sort": (("", "{}"), "documents are read in the order of _id"),
    "mongo.input.limit": (("", "0"), "choose documents with mongo.input.query"),
    "mongo.input.skip": (("", "0"), "choose documents with mongo.input.query"),
}


class Declared(NamedTuple):
    #: Empty if nothing names one.
    job: str
    inputs: list[str]
    output: str | None
    settings: Settings
    params: dict[str, Any]
    #: About properties that do not do here what their authors may expect.
    notices: list[str]
    #: As they were written.
    properties: Sequence[Property]


def declare(
    properties: Sequence[Property], options: Mapping[str, Any], leave_unset: bool = False
) -> Declared:
    """Later `properties` beat earlier ones, and `options` beat them all."""
    expander = Expander(properties, os.environ)
    found = {each.name: each for each in expander.expanded(leave_unset)}
    job = _take(found, ["job"])
    inputs, output = _take(found, INPUT_NAMES), _take(found, OUTPUT_NAMES)
    named = [_take(found, [name]) for name in list(found) if name.startswith(_NAMED_INPUT)]
    values: dict[str, Any] = {}
    for name, each in found.items():
        _refuse_unhonoured(each, name in expander.quoted)
        values[name] = Variable(each.value) if name in expander.quoted else each.value
    if files := found.get(OPTIONS["files"].property):
        values[files.name] = [_local(path, files) for path in OPTIONS["files"].parse(files.value)]
    if (cache := found.get(OPTIONS["cache"].property)) and values[cache.name].strip():
        values[cache.name] = cache.value if scheme_of(cache.value) else _local(cache.value, cache)
    settings, params = resolve(options, values)
    root = settings.properties.get("fs.defaultFS", "")
    paths = [
        (f"{each.name.removeprefix(_NAMED_INPUT)}=" if each is not inputs else "")
        + _located(path, each, root)
        for each in filter(None, [inputs, *named])
        for path in _paths(each.value)
    ]
    return Declared(
        "" if not job else job.value if job.value in shipped_jobs() else _local(job.value, job),
        paths,
        _located(output.value, output, root) if output else None,
        settings,
        params,
        _notices(settings),
        properties,
    )


def _take(found: dict[str, Property], names: Sequence[str]) -> Property | None:
    """Remove a setting that has several names. They may hold passwords, so none is passed on."""
    given = [found.pop(name) for name in list(found) if name in names]
    if not given:
        return None
    last = given[-1]
    for other in given:
        if other.origin == last.origin and other.value != last.value:
            raise UsageError(f"{last.origin} sets both {other.name} and {last.name}; keep one")
    if not last.value.strip():
        raise UsageError(f"{last.origin}: {last.name} is empty")
    if last.value[0] == last.value[-1] and last.value[0] in "\"'":
        raise UsageError(f"{last.origin}: write {last.name} without quotes, which would be kept")
    return last


def _refuse_unhonoured(each: Property, quoted: bool) -> None:
    usual, advice = _REFUSED.get(each.name, ((each.value,), ""))
    if each.value not in usual:
        raise UsageError(f"{each.origin}: mapfold does not honour {each.name}; {advice}")
    # Any dotted name may be a cluster's, but none of those looks like these.
    if not quoted and (each.name.count(".") == 1 or each.name.startswith("mongo.")):
        from difflib import get_close_matches

        ours = [*INPUT_NAMES[:2], *OUTPUT_NAMES[:2]]
        near = get_close_matches(each.name.lower(), ours, cutoff=0.9)
        if near or each.name.startswith(("input.", "output.")):
            hint = did_you_mean(each.name.lower(), [*ours, *(o.property for o in OPTIONS.values())])
            raise UsageError(f"{each.origin}: there is no property {each.name}.{hint}")


def _paths(value: str) -> list[str]:
    """Hadoop's comma list. A MongoDB URI has commas of its own, so spaces divide those."""
    if (scheme_of(value.strip()) or "").startswith("mongodb"):
        return value.split()
    return list(OPTIONS["files"].parse(value))


def _local(path: str, origin: Property) -> str:
    return os.path.join(origin.folder, os.path.expanduser(path))


def _located(path: str, origin: Property, root: str) -> str:
    if path == "-" or scheme_of(path):
        return path
    if path.startswith("file:/"):
        return path.removeprefix("file:")
    if not root or root == "local" or root.startswith("file:"):
        return _local(path, origin)
    if not path.startswith("/"):
        from getpass import getuser

        path = f"/user/{os.environ.get('HADOOP_USER_NAME') or getuser()}/{path}"
    # Hadoop 1 allowed a bare `host:port`.
    scheme, _, rest = root.rpartition("://")
    return f"{scheme or 'hdfs'}://{rest.partition('/')[0]}{path}"


def _notices(settings: Settings) -> list[str]:
    tracker = settings.properties.get("mapreduce.jobtracker.address", "local")
    here = "The job runs on this machine; set mapfold.on=hadoop to submit it to YARN"
    if tracker != "local":
        then = here if settings.on == "local" else "Clusters are found by their own settings"
        return [
            f"mapred.job.tracker ({redact(tracker)}) is not used: it names a Hadoop 1 "
            f"JobTracker, which YARN replaced. {then}"
        ]
    if settings.on == "local" and settings.properties.get("mapreduce.framework.name") == "yarn":
        return [f"mapreduce.framework.name does not choose the engine. {here}"]
    return []
