"""Thirty jobs as analysts and engineers write them, each against the same code in a plain loop.

A job's folder names its input.
"""

import sys
from pathlib import Path

from benchmarks import datasets
from benchmarks.contenders import JOBS, PEERS, mapfold
from benchmarks.model import Contender, Row
from benchmarks.targets import Speedup


def plain_loop(job: Path) -> Contender:
    program = [sys.executable, str(PEERS / "plain_loop.py"), str(job)]
    return Contender("loop", lambda case: [*program, case.input, str(case.output)], once=True)


def row(job: Path) -> Row:
    dataset, target = getattr(datasets, job.parent.name), Speedup(1, over=("loop",))
    name = f"style-{job.stem.replace('_', '-')}"
    return Row(name, dataset, [mapfold(job), plain_loop(job)], [target], fractions=(0.25,))


ROWS = [row(job) for job in sorted(JOBS.glob("styles/*/*.py"))]
