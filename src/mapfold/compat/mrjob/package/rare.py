"""The public names of mrjob's modules that few jobs use. Each module finds its own here."""

import glob
import json
import logging
import os
import shlex
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from datetime import timedelta
from typing import IO, Any, NamedTuple, NoReturn

from mapfold.compat.jobconf import normalised, spellings
from mapfold.compat.mrjob.package.conf import combine_dicts, combine_lists
from mapfold.compat.mrjob.package.util import expand_path
from mapfold.model.errors import UsageError

NullHandler = logging.NullHandler
STEP_TYPES = ("jar", "spark", "spark_jar", "spark_script", "streaming")
shlex_split = shlex.split

# util


def random_identifier() -> str:
    return os.urandom(8).hex()


@contextmanager
def save_current_environment() -> Iterator[None]:
    saved = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)


def save_cwd() -> Any:
    return chdir(".")


@contextmanager
def save_sys_std() -> Iterator[None]:
    saved = sys.stdin, sys.stdout, sys.stderr
    try:
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        sys.stdin, sys.stdout, sys.stderr = saved


@contextmanager
def save_sys_path() -> Iterator[None]:
    saved = list(sys.path)
    try:
        yield
    finally:
        sys.path[:] = saved


def strip_microseconds(delta: timedelta) -> timedelta:
    return timedelta(delta.days, delta.seconds)


def unique(items: Iterable[Any]) -> Iterator[Any]:
    return iter(dict.fromkeys(items))


def unarchive(archive_path: str, dest: str) -> None:
    if zipfile.is_zipfile(archive_path):
        shutil.unpack_archive(archive_path, dest, "zip")
    else:
        shutil.unpack_archive(archive_path, dest, "tar", filter="data")


def which(cmd: str, path: str | None = None) -> str | None:
    return shutil.which(cmd, path=path)


def zip_dir(
    dir: str, out_path: str, filter: Callable[[str], bool] | None = None, prefix: str = ""
) -> None:
    with zipfile.ZipFile(out_path, "w", zipfile.ZIP_DEFLATED) as archive:
        for folder, _, names in os.walk(dir, followlinks=True):
            for path in (os.path.join(folder, name) for name in names):
                if filter is None or filter(os.path.relpath(path, dir)):
                    archive.write(path, os.path.join(prefix, os.path.relpath(path, dir)))


# compat


def _numbers(version: object) -> list[int]:
    return [int(part) for part in str(version).replace("-", ".").split(".") if part.isdecimal()]


def version_gte(version: str, cmp_version_str: str) -> bool:
    return _numbers(version) >= _numbers(cmp_version_str)


def uses_yarn(version: str) -> bool:
    return version_gte(version, "2") or (
        version_gte(version, "0.23") and not version_gte(version, "1")
    )


def map_version(version: str, version_map: Any) -> Any:
    """The value from the latest version up to `version`, or else from the earliest."""
    known = sorted(dict(version_map).items(), key=lambda each: _numbers(each[0]))
    return [known[0], *(each for each in known if version_gte(version, each[0]))][-1][1]


def translate_jobconf(variable: str, version: str) -> str:
    (current,) = normalised({variable: ""})
    return current if uses_yarn(version) else spellings(current)[-1]


def translate_jobconf_for_all_versions(variable: str) -> list[str]:
    return sorted(spellings(variable))


def translate_jobconf_dict(jobconf: Mapping[str, Any], hadoop_version: str | None = None) -> Any:
    def names(name: str) -> list[str]:
        return [translate_jobconf(name, hadoop_version)] if hadoop_version else spellings(name)

    return {each: value for name, value in jobconf.items() for each in names(name)} | dict(jobconf)


# conf


class ClearedValue(NamedTuple):
    value: Any


def find_mrjob_conf() -> str | None:
    paths = os.environ.get("MRJOB_CONF"), "~/.mrjob.conf", "/etc/mrjob.conf"
    return next((path for path in map(expand_path, paths) if path and os.path.exists(path)), None)


def load_opts_from_mrjob_conf(*args: Any, **kwargs: Any) -> NoReturn:
    raise UsageError("mapfold does not read mrjob.conf. Give its settings as options, or in --conf")


load_opts_from_mrjob_confs = load_opts_from_mrjob_conf


def dump_mrjob_conf(conf: Any, f: IO[str]) -> None:
    json.dump(conf, f, indent=2)


def combine_values(*values: Any) -> Any:
    return next((value for value in reversed(values) if value is not None), None)


def combine_cmds(*cmds: Any) -> list[str] | None:
    command = combine_values(*cmds)
    return shlex.split(command) if isinstance(command, str) else command and list(command)


def combine_envs(*envs: Mapping[str, Any] | None) -> dict[str, Any]:
    """A later value replaces an earlier one, but goes before it in a variable such as PATH."""
    combined: dict[str, Any] = {}
    for name, value in (each for env in envs if env for each in env.items()):
        if isinstance(value, ClearedValue):
            combined.pop(name, None)
            if (value := value.value) is None:
                continue
        joins = name.endswith("PATH") and combined.get(name)
        combined[name] = f"{value}{os.pathsep}{combined[name]}" if joins else value
    return combined


combine_local_envs = combine_envs


def combine_jobconfs(*jobconfs: Mapping[str, Any] | None) -> dict[str, str]:
    given = (each for each in combine_dicts(*jobconfs).items() if each[1] is not None)
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given}


def combine_paths(*paths: str | None) -> str | None:
    return expand_path(combine_values(*paths))


def combine_path_lists(*path_seqs: Any) -> list[str]:
    paths = (str(expand_path(path)) for path in combine_lists(*path_seqs))
    return [match for path in paths for match in sorted(glob.glob(path)) or [path]]


def combine_opts(combiners: Mapping[str, Any], *opts_list: Mapping[str, Any] | None) -> Any:
    given = [opts for opts in opts_list if opts]
    return {
        name: combiners.get(name, combine_values)(*(opts[name] for opts in given if name in opts))
        for name in combine_dicts(*given)
    }
