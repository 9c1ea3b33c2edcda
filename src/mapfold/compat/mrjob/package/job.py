"""`MRJob`, as a job's own methods know it. Running it is the adapters' work."""

import os
import sys
from argparse import SUPPRESS, Action, ArgumentParser, HelpFormatter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import IO, Any, ClassVar, NoReturn

from mapfold.compat.mrjob.import_hook import Started
from mapfold.compat.mrjob.package.protocol import JSONProtocol, RawValueProtocol
from mapfold.compat.mrjob.package.step import PARTS, ROLES, MRStep, SparkStep
from mapfold.compat.mrjob.package.util import cmd_line, expand_path
from mapfold.model.counters import count
from mapfold.model.errors import UsageError

Pairs = Iterator[tuple[Any, Any]]

#: optparse's names for types, which jobs from before mrjob 0.6 use.
_OLD_TYPES = {"int": int, "long": int, "float": float, "str": str, "string": str, "choice": str}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().rstrip()}")


class MRJob:
    INPUT_PROTOCOL: Any = RawValueProtocol
    INTERNAL_PROTOCOL: Any = JSONProtocol
    OUTPUT_PROTOCOL: Any = JSONProtocol
    HADOOP_INPUT_FORMAT: str | None = None
    HADOOP_OUTPUT_FORMAT: str | None = None
    PARTITIONER: str | None = None
    SORT_VALUES: bool | None = None
    JOBCONF: ClassVar[dict[str, Any]] = {}
    ARCHIVES: ClassVar[Sequence[str]] = []
    DIRS: ClassVar[Sequence[str]] = []
    FILES: ClassVar[Sequence[str]] = []
    LIBJARS: ClassVar[Sequence[str]] = []

    def __init__(self, args: Sequence[str] | None = None) -> None:
        formatter: Any = partial(HelpFormatter, width=100)
        self.arg_parser = self.option_parser = _Parser(
            "mapfold run JOB INPUT... --", add_help=False, formatter_class=formatter
        )
        self._file_options: list[Action] = []
        #: Those named by file options.
        self._given_files: list[str] = []
        self.configure_args()
        self.configure_options()
        args = self._cl_args = sys.argv[1:] if args is None else list(args)
        self.load_args(args)
        self.load_options(args)

    # Options

    def configure_args(self) -> None:
        add = partial(self.arg_parser.add_argument, help=SUPPRESS)
        add("args", nargs="*")
        add("-h", "--help", action="store_true")
        add("-q", "--quiet", action="store_true")
        add("-v", "--verbose", action="store_true")
        add("--no-conf", action="store_true")
        add("-r", "--runner")
        add("-o", "--output-dir")
        add("--num-cores")
        add("-D", "--jobconf", action=_Assignment, default={})
        add("--cmdenv", action=_Assignment, default={})
        for flags, dest in [(("--files", "--file"), "upload_files"), (("--dirs",), "upload_dirs")]:
            add(*flags, dest=dest, action="extend", type=lambda text: text.split(","), default=[])
        add("--step-num", type=int, default=0)
        for role in ROLES:
            add(f"--{role}", dest=f"run_{role}", action="store_true")

    def load_args(self, args: list[str]) -> None:
        self.options = self.arg_parser.parse_intermixed_args(args)
        if self.options.help:
            raise UsageError(self.arg_parser.format_help())
        for option in self._file_options:
            value = getattr(self.options, option.dest)
            if value and value != option.default:
                paths = value if isinstance(value, list) else [value]
                self._given_files += paths
                if self.is_task():
                    names = [os.path.basename(path.rpartition("#")[2]) for path in paths]
                    setattr(self.options, option.dest, names if paths is value else names[0])

    def add_passthru_arg(self, *args: Any, **kwargs: Any) -> None:
        self.arg_parser.add_argument(*args, **kwargs)

    def add_file_arg(self, *args: Any, **kwargs: Any) -> None:
        """Tasks find the file in their folder, and its bare name in the option."""
        self._file_options.append(self.arg_parser.add_argument(*args, **kwargs))

    def pass_arg_through(self, opt_str: str) -> None:
        """Tasks see every option as it is."""

    def is_task(self) -> bool:
        return any(getattr(self.options, f"run_{role}") for role in ROLES)

    # The same, as they were before mrjob 0.6

    def configure_options(self) -> None:
        pass

    def load_options(self, args: list[str]) -> None:
        if not hasattr(self, "args"):
            self.args = self.options.args

    def add_passthrough_option(self, *args: Any, **kwargs: Any) -> None:
        self.add_passthru_arg(*args, **_for_argparse(kwargs))

    def add_file_option(self, *args: Any, **kwargs: Any) -> None:
        self.add_file_arg(*args, **_for_argparse(kwargs))

    pass_through_option = pass_arg_through
    is_mapper_or_reducer = is_task

    @classmethod
    def mr(cls, mapper: Any = None, reducer: Any = None, **parts: Any) -> MRStep:
        return MRStep(mapper=mapper, reducer=reducer, **parts)

    def jar(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError("the job has a jar step; mapfold runs only MRStep")

    # Steps

    def _undefined(self, *args: Any) -> Any:
        raise NotImplementedError("the job's class does not define this method")

    mapper = mapper_init = mapper_final = mapper_cmd = mapper_pre_filter = mapper_raw = _undefined
    combiner = combiner_init = combiner_final = combiner_cmd = combiner_pre_filter = _undefined
    reducer = reducer_init = reducer_final = reducer_cmd = reducer_pre_filter = spark = _undefined

    def steps(self) -> list[Any]:
        if overrides(self, "spark"):
            return [SparkStep()]
        parts = {name: getattr(self, name) for name in PARTS if overrides(self, name)}
        commands = {name: parts[name]() for name in parts if name.endswith(("_cmd", "_filter"))}
        return [MRStep(**parts | commands)] if parts else []

    def map_pairs(self, pairs: Iterable[tuple[Any, Any]], step_num: int = 0) -> Pairs:
        step = self.steps()[step_num]
        if step["mapper_raw"]:
            return _through(step, "mapper", step["mapper_raw"], [self.options.args])
        return _through(step, "mapper", step["mapper"], pairs)

    def combine_pairs(self, pairs: Iterable[tuple[Any, Any]], step_num: int = 0) -> Pairs:
        step = self.steps()[step_num]
        return _through(step, "combiner", step["combiner"], _groups(pairs))

    def reduce_pairs(self, pairs: Iterable[tuple[Any, Any]], step_num: int = 0) -> Pairs:
        step = self.steps()[step_num]
        return _through(step, "reducer", step["reducer"], _groups(pairs))

    # Protocols

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(
        self, step_num: int, step_type: str
    ) -> tuple[Callable[[bytes], Any], Callable[[Any, Any], bytes]]:
        """The first Python mapper or reducer reads the input, and the last writes the output."""
        scripts = [
            (number, role)
            for number, step in enumerate(self.steps())
            for role in ("mapper", "reducer")
            if runs(step, number, role) and not step[f"{role}_cmd"]
        ]
        place = (step_num, "mapper" if step_type == "combiner" else step_type)
        if place not in scripts:
            written = RawValueProtocol()
        else:
            written = self.output_protocol() if place == scripts[-1] else self.internal_protocol()
        if step_type == "combiner":
            return written.read, written.write
        read = self.input_protocol() if place == scripts[0] else self.internal_protocol()
        return read.read, written.write

    # What Hadoop is told

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def sort_values(self) -> bool | None:
        return self.SORT_VALUES

    def partitioner(self) -> str | None:
        return self.PARTITIONER

    def hadoop_input_format(self) -> str | None:
        return self.HADOOP_INPUT_FORMAT

    def hadoop_output_format(self) -> str | None:
        return self.HADOOP_OUTPUT_FORMAT

    def archives(self) -> list[str]:
        return self._beside_script("ARCHIVES")

    def dirs(self) -> list[str]:
        return self._beside_script("DIRS")

    def files(self) -> list[str]:
        return self._beside_script("FILES")

    def libjars(self) -> list[str]:
        return self._beside_script("LIBJARS")

    @classmethod
    def mr_job_script(cls) -> str:
        return getattr(sys.modules.get(cls.__module__), "__file__", None) or ""

    def _beside_script(self, name: str) -> list[str]:
        if isinstance(paths := getattr(self, name), str):
            raise TypeError(f"{name} is a list of paths, not a string")
        folder = os.path.dirname(self.mr_job_script())
        return [os.path.join(folder, expand_path(path) or "") for path in paths]

    # Reporting

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        count(f"{group}: {counter}", amount)

    def set_status(self, msg: Any) -> None:
        """A task with something to say is alive, and its timeout should start again."""
        count("Status reports")

    @property
    def stderr(self) -> IO[bytes]:
        return sys.stderr.buffer

    @property
    def stdout(self) -> IO[bytes]:
        if self.is_task():
            raise UsageError("the job writes to self.stdout; yield its output instead")
        return sys.stderr.buffer

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        """mapfold shows the progress of a run itself."""

    # Launching

    @classmethod
    def run(cls) -> NoReturn:
        raise Started(cls)

    def execute(self) -> NoReturn:
        if self._cl_args != sys.argv[1:]:
            self.make_runner()
        raise Started(type(self))

    run_job = execute

    def make_runner(self) -> NoReturn:
        raise UsageError(
            "a driver, with make_runner() or its own arguments, is not supported. "
            "Give mapfold the file that holds the class; "
            "from Python, write mapfold.load('job.py').run('input')"
        )


class _Assignment(Action):
    def __call__(self, parser: Any, options: Any, text: Any, flag: str | None = None) -> None:
        name, equals, value = text.partition("=")
        if not equals:
            parser.error(f"{flag} takes NAME=VALUE, not {text!r}")
        setattr(options, self.dest, getattr(options, self.dest) | {name: value})


def overrides(job: MRJob, name: str) -> bool:
    method = getattr(job, name)
    return getattr(method, "__func__", method) is not getattr(MRJob, name)


def runs(step: MRStep, number: int, role: str) -> bool:
    """Whether step `number` has this role, if only to pass pairs on."""
    return step.has(role) or (role == "mapper" and (number == 0 or step.has("combiner")))


def command_of(step: MRStep, name: str) -> str | None:
    command = step[name]
    return command if command is None or isinstance(command, str) else cmd_line(command)


def _for_argparse(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("help"):
        options["help"] = options["help"].replace("%default", "%(default)s")
    if options.get("type") in _OLD_TYPES:
        options["type"] = _OLD_TYPES[options["type"]]
    return options


def _groups(pairs: Iterable[tuple[Any, Any]]) -> Pairs:
    return ((key, map(itemgetter(1), own)) for key, own in groupby(pairs, itemgetter(0)))


def _through(step: MRStep, role: str, method: Any, calls: Iterable[tuple[Any, Any]]) -> Pairs:
    yield from run_hook(step, f"{role}_init")
    for key, value in calls:
        yield from method(key, value) or ()
    yield from run_hook(step, f"{role}_final")


def run_hook(step: MRStep, name: str) -> Pairs:
    if hook := step[name]:
        yield from hook() or ()
