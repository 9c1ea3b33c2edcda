"""Jobs in the styles that people write. Each folder of `corpus` has one input for its jobs."""

from pathlib import Path

import mapfold
from mapfold.folds import Folding
from mapfold.model.settings import Settings
from mapfold.planner.plan import plan_job

JOBS = sorted(Path(__file__).parent.glob("corpus/*/*.py"))


def test_three_quarters_compile_and_all_give_the_interpreters_answer(write):
    interpreted = {}
    for file in JOBS:
        # Enough records for a kernel that mostly bails out to be reported as such.
        first, rest = file.with_name("input.txt").read_text("utf-8").split("\n", 1)
        data, job = write("input", f"{first}\n{rest * 40}".encode()), mapfold.load(file)
        fast = job.run(data, workers=1, compile_above=0)
        slow = job.run(data, workers=1, compile=False)
        assert list(fast) and repr(list(fast)) == repr(list(slow)), file.stem
        for name in slow.counters.keys() - {"Spilled Records"}:
            assert fast.counters.get(name) == slow.counters[name], (file.stem, name)
        assert "compiler failed" not in fast.tiers[0]
        if fast.tiers[0] != "compiled":
            interpreted[file.stem] = fast.tiers[0]
    assert len(JOBS) >= 40
    assert len(interpreted) <= len(JOBS) / 4, interpreted


def test_four_fifths_of_the_reducers_fold():
    plans = [plan_job(mapfold.load(file).steps, {}, Settings(), False)[0] for file in JOBS]
    folds = [isinstance(plan.shuffle, Folding) for plan in plans if plan.reducer]
    assert sum(folds) >= len(folds) * 4 / 5
