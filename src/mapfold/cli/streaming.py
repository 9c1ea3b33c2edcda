"""Run programs in any language as a job, with the flags of Hadoop Streaming.

A mapper reads lines and prints key<TAB>value lines. A reducer reads those, sorted by key.
"""

import os
import re
from argparse import SUPPRESS, Namespace
from collections.abc import Sequence

from mapfold.api.running import Request
from mapfold.cli.arguments import Parser, flags_from
from mapfold.cli.run import run_and_show
from mapfold.compat.jobconf import normalised
from mapfold.compat.streaming.job import Streaming, streaming_job
from mapfold.config.conf import read_conf
from mapfold.config.options import resolve
from mapfold.model.errors import UsageError
from mapfold.model.settings import OPTIONS
from mapfold.sinks.registry import file_format

_REDUCERS = "mapreduce.job.reduces"
#: Options that are about Python records and pairs.
_NOT_FOR_PROGRAMS = {
    "merge",
    "skip_bad",
    "top",
    "query",
    "output_format",
    "partition_by",
    "files",
    "cache",
}
_REFUSED = {
    "-archives -cacheArchive": "unpack the archive, and give its folder to -files",
    "-background": "end the command line with &",
    "-fs -dfs": "name inputs and the output by their hdfs:// URLs",
    "-inputreader -libjars": "mapfold runs no Java classes",
    "-jt": "choose where to run with --on",
    "-lazyOutput": "every reducer leaves a part file",
    "-additionalconfspec -debug -info -mapdebug -reducedebug -tokenCacheFile": "",
}


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    for word in arguments:
        for names, advice in _REFUSED.items():
            if word in names.split():
                raise UsageError(f"{word} is not supported{advice and ': '}{advice}")
    parsed = parser.parse(arguments)
    if not (parsed.input and parsed.output):
        parser.error("both -input and -output are needed")
    conf = _conf(parsed)
    flags = Streaming(*(getattr(parsed, name) for name in Streaming._fields))
    if flags.reducer == "NONE" or conf.get(_REDUCERS, "").strip() == "0":
        flags = flags._replace(reducer="NONE")
        conf.pop(_REDUCERS, None)
    job = streaming_job(flags, conf, _assignments("-cmdenv", parsed.cmdenv))
    files = [*parsed.file, *(path for paths in parsed.cached for path in paths.split(","))]
    options = flags_from(parsed) | ({"files": list(map(_local, files))} if files else {})
    # A program may read any property from its environment, whatever its name.
    settings, _ = resolve(options, conf)
    inputs = [_local(path) for paths in parsed.input for path in _expand(paths)]
    output = None if parsed.output == "-" else _local(parsed.output)
    output = f"{output}/" if output and file_format(output) else output  # A folder, as in Hadoop.
    run_and_show(Request(job, inputs, output, {}, settings))
    return 0


def _parser() -> Parser:
    usage = "-input PATH -output FOLDER -mapper COMMAND [-reducer COMMAND] [FLAG...]"
    parser = Parser("streaming", usage, __doc__)
    add = parser.add_argument
    add("-help", action="help", help=SUPPRESS)
    add("-input", action="extend", nargs="+", metavar="PATH", help="files, folders, globs or URLs")
    add("-output", metavar="FOLDER", help="a new folder, a URL, or - for standard output")
    add("-mapper", metavar="COMMAND", help="a program and its arguments; no shell is used")
    add("-combiner", metavar="COMMAND", help="reduces each map task's sorted lines")
    add("-reducer", metavar="COMMAND", help="or NONE, or aggregate (default: only sort)")
    add("-numReduceTasks", metavar="N", help="reducers, and so part files (default 1)")
    add("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner or HashPartitioner")
    add("-inputformat", metavar="CLASS", help="TextInputFormat or KeyValueTextInputFormat")
    add("-outputformat", metavar="CLASS", help="TextOutputFormat")
    add("-io", choices=["text"], help=SUPPRESS)
    add("-verbose", action="store_true", help=SUPPRESS)
    for names, dest, metavar, help in [
        (["-files", "-cacheFile"], "cached", "PATH,...", "files that programs open by bare name"),
        (["-cmdenv"], "cmdenv", "NAME=VALUE", "set a variable for the programs"),
        (["-jobconf"], "properties", "NAME=VALUE", SUPPRESS),
        (["-conf"], "conf", "FILE", SUPPRESS),
    ]:
        add(*names, dest=dest, action="append", default=[], metavar=metavar, help=help)
    add("-file", action="extend", nargs="+", default=[], metavar="PATH", help="one such file")
    parser.add_settings(name for name in OPTIONS if name not in _NOT_FOR_PROGRAMS)
    return parser


def _conf(parsed: Namespace) -> dict[str, str]:
    """Values are taken as typed, since a separator may be a blank."""
    conf: dict[str, str] = {}
    for path in parsed.conf:
        conf |= normalised({each.name: each.value for each in read_conf(path)})
    conf |= normalised(_assignments("-D", parsed.properties))
    return conf | normalised({_REDUCERS: parsed.numReduceTasks})


def _assignments(flag: str, texts: Sequence[str]) -> dict[str, str]:
    for text in texts:
        if text.find("=") < 1:
            raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
    return dict(text.split("=", 1) for text in texts)


def _expand(paths: str) -> list[str]:
    """Hadoop's lists of paths: `a,b` and `logs/{2023,2024}`."""
    if os.path.exists(paths) or paths.startswith("mongodb"):
        return [paths]
    found = []
    for path in filter(None, re.split(r",(?![^{}]*\})", paths)):
        if braces := re.search(r"\{([^{}]*)\}", path):
            before, after = path[: braces.start()], path[braces.end() :]
            found += [
                each for one in braces[1].split(",") for each in _expand(before + one + after)
            ]
        else:
            found.append(path)
    return found


def _local(path: str) -> str:
    return re.sub(r"^file:(//)?(?=/)", "", path)
