"""Say what of a job is folded and compiled, or which line prevents it."""

from collections.abc import Sequence

from mapfold.cli.arguments import Parser, declared_from
from mapfold.inspection.explaining import explain


def main(arguments: Sequence[str]) -> int:
    parser = Parser("explain", "JOB [INPUT...] [OPTION...]", __doc__)
    parser.add_job()
    parser.add_argument("inputs", metavar="INPUT", nargs="*", help="to map its first records")
    parser.add_settings()
    declared = declared_from(parser.parse(arguments))
    print("\n".join(explain(declared.job, declared.inputs, declared.params, declared.settings)))
    return 0
