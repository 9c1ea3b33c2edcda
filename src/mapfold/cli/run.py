"""Run a job. With no OUTPUT the pairs are printed; with no INPUT, standard input is read."""

import sys
from collections.abc import Sequence

from mapfold.api.running import Report, Request, run
from mapfold.cli.arguments import Parser, declared_from, inputs_of
from mapfold.cli.display import Display
from mapfold.sinks.registry import file_format
from mapfold.system.plugins import scheme_of


def main(arguments: Sequence[str]) -> int:
    parser = Parser("run", "JOB [INPUT...] [-o OUTPUT] [OPTION...] [-- MRJOB_OPTION...]", __doc__)
    parser.add_job()
    parser.add_inputs()
    parser.add_argument("-o", "--output", help="a file such as out.csv, a new folder, or a URL")
    parser.add_settings()
    found = declared_from(parser.parse(arguments))
    output = None if found.output == "-" else found.output
    run_and_show(Request(found.job, inputs_of(found), output, found.params, found.settings))
    return 0


def run_and_show(request: Request) -> Report:
    display = Display(sys.stderr)
    report = run(request, display)
    in_folder = request.output and not (scheme_of(request.output) or "").startswith("mongodb")
    in_folder = in_folder and not file_format(request.output or "")
    display.show_bad(report.bad, request.output if in_folder else None)
    return report
