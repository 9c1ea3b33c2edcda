"""List past and running jobs, show one, print its log, or kill it. RUN is a number or `last`."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from mapfold.cli.arguments import Parser
from mapfold.history.reader import History, open_history
from mapfold.history.runs import STATES, Run, show_duration, show_time
from mapfold.model.errors import JobError, MapfoldError, UsageError, did_you_mean

_USAGE = "[list | show RUN | logs RUN | kill RUN...] [OPTION...]"
_POLL = 0.1
#: Seconds. A cluster takes a few to let go of a job.
_KILL_PATIENCE = 30
#: File names must not be able to drive the terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("jobs", _USAGE, __doc__)
    parser.add_argument("action", metavar="ACTION", nargs="?", default="list", help="default list")
    parser.add_argument("runs", metavar="RUN", nargs="*")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--state", choices=STATES, metavar="STATE", help=", ".join(STATES))
    parser.add_argument("--match", metavar="TEXT", help="in the job's name, files or error")
    parser.add_argument("-n", "--limit", type=int, default=20, metavar="N", help="default 20")
    parser.add_argument("-f", "--follow", action="store_true", help="print the log until the end")
    parsed = parser.parse(arguments)
    action = parsed.action
    if action not in _ACTIONS:
        hint = f" To see that run: mapfold jobs show {action}" if action.isdecimal() else ""
        parser.error(f"there is no action {action}.{hint or did_you_mean(action, _ACTIONS)}")
    if action == "list" and parsed.runs:
        parser.error("list takes no RUN; use --match or show")
    if action != "list" and len(parsed.runs) != 1 and not (action == "kill" and parsed.runs):
        parser.error(f"{action} takes one RUN: a number from `mapfold jobs`, or `last`")
    if not 0 < parsed.limit < 1 << 31:
        parser.error("--limit must be a whole number of at least 1")
    with open_history() as history:
        _ACTIONS[action](history, parsed, *(_find(history, word) for word in parsed.runs))
    return 0


def _find(history: History, word: str) -> Run:
    if word.isdecimal():
        return history.run(int(word))
    if word != "last":
        raise UsageError(f"a RUN is a number from `mapfold jobs`, or `last`, not {word!r}")
    for run in history.find(limit=1)[0]:
        return run
    raise UsageError("no run has been recorded yet")


def _list(history: History, parsed: Namespace) -> None:
    runs, total = history.find(state=parsed.state, text=parsed.match, limit=parsed.limit)
    if parsed.json:
        _print_json([_plain(run) for run in runs])
        return
    rows = [
        [
            *(str(run.id), run.name, _state(run), run.engine),
            *(show_time(run.started), show_duration(run.seconds), run.output or ""),
        ]
        for run in runs
    ]
    if rows:
        _print(*_table([["RUN", "JOB", "STATE", "ENGINE", "STARTED", "TOOK", "OUTPUT"], *rows]))
    if total > len(runs) or not total:
        note = f"{total - len(runs):,} more; see --limit" if total else "no runs found"
        print(note, file=sys.stderr)


def _show(history: History, parsed: Namespace, run: Run) -> None:
    attempts = history.attempts(run)
    if parsed.json:
        plain = [a._asdict() | {"task": a.task._asdict(), "state": a.state} for a in attempts]
        _print_json(_plain(run) | {"attempts": plain})
        return
    facts = [
        ["job", run.job or run.name],
        ["state", _state(run)],
        ["engine", run.engine],
        ["started", f"{show_time(run.started)} in {run.folder}"],
        ["took", show_duration(run.seconds)],
        *(["input", each] for each in run.inputs),
        *(["output", each] for each in [run.output] if each),
        *(["property", f"{name}={value}"] for name, value in run.properties.items()),
        *(["argument", each] for each in run.arguments),
        *([f"step {tier.step + 1}", str(tier)] for tier in run.tiers),
        *(
            ["hot key", f"{hot.key} had {hot.values:,} values in {hot.task}"]
            for hot in run.hot_keys
        ),
        *(["cluster", url] for url in run.links),
        *(["attempt", f"{a.task}: {a.problem}"] for a in attempts if a.state == "failed"),
    ]
    _print(*_table([["run", str(run.id)], *facts]))
    if run.counters:
        _print("", *(f"  {name}={n}" for name, n in run.counters.items()))
    if run.error:
        _print("", str(JobError(*run.error)))


def _logs(history: History, parsed: Namespace, run: Run) -> None:
    after = -1
    while True:
        for entry in history.log(run, after):
            if after < 0 < entry.position:
                print(f"the first {entry.position:,} characters were not kept", file=sys.stderr)
            after = entry.position
            text = json.dumps(entry._asdict()) + "\n" if parsed.json else entry.text
            sys.stdout.write(text)
        sys.stdout.flush()
        if run.state != "running" or not parsed.follow:
            return
        [run] = history.wait_for([run], _POLL)


def _kill(history: History, parsed: Namespace, *runs: Run) -> None:
    problems, asked = [], []
    for run in runs:
        try:
            history.kill(run)
            asked.append(run)
        except UsageError as error:
            problems.append(str(error))
    asked = history.wait_for(asked, _KILL_PATIENCE)
    if parsed.json:
        _print_json([_plain(run) for run in asked])
    for run in asked:
        if run.state == "running":
            problems.append(f"run {run.id} has not stopped yet; kill it again to end it by force")
        elif not parsed.json:
            _print(f"run {run.id} {run.state}")
    if problems:
        raise MapfoldError("; ".join(problems))


def _state(run: Run) -> str:
    return f"running {run.fraction:.0%}" if run.state == "running" else run.state


def _plain(run: Run) -> dict[str, Any]:
    return run._asdict() | {
        "progress": [
            {"step": step, "phase": phase, "fraction": fraction}
            for (step, phase), fraction in run.progress.items()
        ],
        "tiers": [
            {"step": step, "compiled": not reason, "reason": reason and reason._asdict()}
            for step, reason in run.tiers
        ],
        "hot_keys": [hot._asdict() | {"task": hot.task._asdict()} for hot in run.hot_keys],
        "error": run.error and run.error._asdict(),
    }


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _print(*lines: str) -> None:
    print("\n".join(lines).translate(_CONTROLS).encode(errors="backslashreplace").decode())


def _print_json(item: object) -> None:
    print(json.dumps(item, indent=2))


_ACTIONS: dict[str, Any] = {"list": _list, "show": _show, "logs": _logs, "kill": _kill}
