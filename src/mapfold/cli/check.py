"""Run a job on a sample of its input in several ways, and say what the answer depends on.

Exit status 1 means that the same command may not always give the same answer.
"""

import textwrap
from collections.abc import Sequence

from mapfold.cli.arguments import Parser, declared_from, inputs_of
from mapfold.inspection.checking import Checked, check
from mapfold.model.secrets import redact

_OPTIONS = (
    "format",
    "encoding",
    "query",
    "files",
    "skip_bad",
    "workers",
    "max_record_size",
    "state_per_task",
)


def main(arguments: Sequence[str]) -> int:
    parser = Parser("check", "JOB [INPUT...] [OPTION...]", __doc__)
    parser.add_job()
    parser.add_inputs()
    parser.add_argument(
        "--sample", type=int, default=10_000, metavar="N", help="records to try (default 10,000)"
    )
    parser.add_settings(_OPTIONS)
    parsed = parser.parse(arguments)
    if parsed.sample < 1:
        parser.error("--sample must be at least 1")
    found = declared_from(parsed)
    checked = check(found.job, inputs_of(found), found.params, found.settings, parsed.sample)
    print(redact(_report(checked)))
    return int(any(each.difference and each.serious for each in checked.findings))


def _report(checked: Checked) -> str:
    lines = [f"{checked.records:,} record(s) gave {checked.pairs:,} pair(s).", ""]
    for each in checked.findings:
        verdict = "DIFFERS" if each.serious else "differs"
        if not each.difference:
            verdict = f"not tried: {each.skipped}" if each.skipped else "same"
        lines.append(f"  {each.trial:<26}{verdict}")
    for each in checked.findings:
        if each.difference:
            lines += ["", f"{each.trial.capitalize()}: {each.difference}"]
            lines += textwrap.wrap(each.meaning, 90, initial_indent="  ", subsequent_indent="  ")
    if not checked.pairs:
        lines += ["", "An empty answer shows little. Try a larger --sample."]
    elif not any(each.difference for each in checked.findings):
        lines += ["", "On this sample, the answer depends only on the records."]
    return "\n".join(lines)
