"""A package: one runnable zip of a job, its modules, its side files and its settings.

__main__.py       runs the package (`cli/launcher.py`)
package.json      the format's version, the job's file name, side files and properties
job/              the job file and its modules
files/            side files
runtime/mapfold/  for a machine where mapfold is not installed
"""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import mapfold
from mapfold.config.conf import Property
from mapfold.jobs.sidefiles import by_name
from mapfold.model.errors import UsageError
from mapfold.model.secrets import redact, redact_property
from mapfold.model.settings import GB, MB, OPTIONS, show_size
from mapfold.shipping.modules import find_modules
from mapfold.system.folders import unique_path

FORMAT = 1
MAX_SIZE = 2 * GB

_MANIFEST = "package.json"
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_SECRET_NAME = r"(?i)(pass(word|wd|phrase)|secret|token|key|credentials?)$"


def write_package(
    path: str, job_file: str, side_files: Sequence[str], properties: Sequence[Property]
) -> list[str]:
    """Returns the names of the user's files in it. The job must have been loaded.

    Placeholders stay as they are, to be filled in where the package runs.
    """
    kept = [each for each in properties if each.name not in ("job", OPTIONS["files"].property)]
    for each in kept:
        _refuse_secret(each)
    with open(job_file, "rb") as file:
        modules = find_modules([file.read()], [os.path.dirname(job_file)])
    sides = by_name(side_files)
    own = {f"job/{os.path.basename(job_file)}": job_file}
    own |= {f"job/{name}": source for name, source in sorted(modules.items())}
    for name, source in sides.items():
        own.update(_tree(f"files/{name}", source))
    if sum(map(os.path.getsize, own.values())) > MAX_SIZE:
        raise UsageError(f"the job's modules and side files are over {show_size(MAX_SIZE)}")
    manifest = {
        "format": FORMAT,
        "mapfold": mapfold.__version__,
        "job": os.path.basename(job_file),
        "files": list(sides),
        "properties": [each[:2] for each in kept],
    }
    runtime = {"__main__.py": os.path.join(_OURS, "cli", "launcher.py")}
    runtime.update(_tree("runtime/mapfold", _OURS))
    _write_zip(path, json.dumps(manifest, indent=1), own | runtime)
    return [name.partition("/")[2] for name in own]


def _refuse_secret(each: Property) -> None:
    value = re.sub(r"\$\{[^:{}]*\}", "***", each.value)
    named = re.search(_SECRET_NAME, each.name) and redact_property(each.name, value) != value
    if value and (named or redact(value) != value):
        raise UsageError(
            f"{each.name} holds a secret, and anyone can read a package. Put a placeholder such "
            "as ${PASSWORD} in its place, and set that variable where the package runs"
        )


def _tree(name: str, path: str) -> Iterator[tuple[str, str]]:
    if not os.path.isdir(path):
        yield name, path
        return
    for child in sorted(set(os.listdir(path)) - {"__pycache__"}):
        yield from _tree(f"{name}/{child}", os.path.join(path, child))


def _write_zip(path: str, manifest: str, files: Mapping[str, str]) -> None:
    """It appears whole or not at all. With no dates in it, the same files give the same bytes."""
    staged = unique_path(os.path.dirname(path), ".package")
    try:
        with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777), "wb") as file:
            file.write(b"#!/usr/bin/env python3\n")
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(_entry(_MANIFEST, False), manifest)
                for name, source in files.items():
                    entry = _entry(name, bool(os.stat(source).st_mode & 0o100))
                    entry.file_size = os.path.getsize(source)
                    with open(source, "rb") as data, archive.open(entry, "w") as copy:
                        copy.writelines(iter(lambda: data.read(MB), b""))
        os.replace(staged, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(staged)


def _entry(name: str, executable: bool) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = (0o100755 if executable else 0o100644) << 16
    return entry


def is_package(path: str) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {_MANIFEST, "runtime/mapfold/__init__.py"} <= set(archive.namelist())
    return False


def open_package(path: str, folder: str) -> tuple[list[Property], list[str]]:
    """Unpack into `folder`. Returns its properties, `job` among them, and its side files."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_SIZE + 64 * MB:
                raise UsageError(f"{path} unpacks to over {show_size(MAX_SIZE)}")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise UsageError(
                    f"{path} is in package format {manifest['format']}, and this mapfold reads "
                    f"format {FORMAT}. Run it with mapfold {manifest['mapfold']}, which made it"
                )
            for entry in archive.infolist():
                if entry.filename.startswith(("job/", "files/")):
                    executable = entry.external_attr >> 16 & 0o100
                    os.chmod(archive.extract(entry, folder), 0o700 if executable else 0o600)
        job = Property.literal("job", os.path.join(folder, "job", manifest["job"]), path)
        properties = [Property(name, value, path) for name, value in manifest["properties"]]
        files = [os.path.join(folder, "files", name) for name in manifest["files"]]
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is damaged, or is not a mapfold package ({error})") from None
    return [*properties, job], files
