"""Refusing options and outputs that do not fit a run's input."""

import os
from collections.abc import Sequence
from functools import reduce
from operator import truediv

from mapfold.model.errors import UsageError
from mapfold.model.secrets import redact
from mapfold.model.settings import OPTIONS, Settings
from mapfold.sinks import registry as sinks
from mapfold.sources import registry as sources
from mapfold.sources.base import Source
from mapfold.sources.files import Files
from mapfold.sources.listing import Path
from mapfold.sources.local import local_path
from mapfold.sources.pairs import GivenRecords
from mapfold.storage import SCHEMES
from mapfold.system.plugins import scheme_of


def check_options(settings: Settings, inputs: Sequence[object], output: str | None) -> None:
    """`settings` are the user's own: a job's `format` does not stop it from reading MongoDB."""
    databases = [isinstance(each, str) and scheme_of(each) in sources.DATABASES for each in inputs]
    if not any(databases):
        _refuse(settings, ["query"], "is for MongoDB input; for files, filter in the mapper")
    elif all(databases):
        _refuse(settings, ["format", "encoding"], "is for files, not for MongoDB input")
    if isinstance(settings.format, str) and settings.format in sources.BINARY_FORMATS:
        _refuse(settings, ["encoding"], f"is for text, not for {settings.format}")
    if settings.on != "local":
        _refuse(settings, ["cache"], f"is for runs on this machine, not for --on {settings.on}")
    if any(isinstance(each, GivenRecords) for each in inputs):
        _refuse(settings, ["cache"], "is for files, not for records=")
    if output is None:
        _refuse(settings, ["partition_by"], "writes folders: name the one to hold them with -o")
    if scheme_of(output or "") not in sinks.DATABASES:
        _refuse(settings, ["merge"], "is for MongoDB output; to replace a folder, use --overwrite")
        return
    _refuse(
        settings,
        ["output_format", "compress", "partition_by"],
        "is for files, not for MongoDB output",
    )
    if settings.overwrite:
        _refuse(settings, ["merge"], "keeps the old documents and --overwrite does not: choose one")


def check_output(
    inputs: Sequence[object],
    opened: Sequence[Source],
    output: str,
    suffix: str,
    settings: Settings,
) -> None:
    """Refuse an output that the same command would read next time. Its parts end in `suffix`."""
    searched = [
        (given, source.listing)
        for given, source in zip(inputs, opened)
        if isinstance(source, Files) and source.listing.searched
    ]
    if not (searched and (folder := _as_path(output, settings))):
        return
    parts = [folder / f"part-{kind}00000{suffix}" for kind in ("r-", "m-", "")]
    parts = [folder] if sinks.file_format(output) else parts
    if settings.partition_by:
        below = reduce(truediv, [f"{name}=0" for name in settings.partition_by], folder)
        parts = [below / part.name for part in parts]
    for given, listing in searched:
        if any(map(listing.would_hold, parts)):
            raise UsageError(
                redact(
                    f"{given} holds this job's input, so the next run would read the output "
                    f"{output} too. Write it elsewhere, or begin its name with _"
                )
            )


def check_cache(
    settings: Settings, inputs: Sequence[object], opened: Sequence[Source], output: str | None
) -> None:
    """Refuse a cache that would mix with the run's input or output."""
    folder = local_path(os.path.realpath(os.path.expanduser(settings.cache or "")))
    for given, source in zip(inputs, opened):
        if isinstance(source, Files) and source.listing.would_hold(folder / "job" / "entry"):
            raise UsageError(
                f"{given} holds this job's input, so the next run would read the cache "
                f"{settings.cache} too. Keep it elsewhere"
            )
    if output and scheme_of(output) in (None, "file"):
        outer, inner = sorted([f"{folder}/", f"{_as_path(output, settings)}/"], key=len)
        if inner.startswith(outer):
            raise UsageError("the output and --cache need two folders, neither inside the other")


def _as_path(output: str, settings: Settings) -> Path | None:
    scheme = scheme_of(output)
    if scheme in SCHEMES:
        from mapfold.storage.paths import remote_path

        return remote_path(output, settings.properties)
    if scheme not in (None, "file"):
        return None
    path = output.partition("://")[2] if scheme else output
    return local_path(os.path.realpath(os.path.expanduser(path)))


def _refuse(settings: Settings, names: Sequence[str], why: str) -> None:
    for name in names:
        if getattr(settings, name) not in (None, False, ()):
            raise UsageError(f"{OPTIONS[name].flag} {why}")
