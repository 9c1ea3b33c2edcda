"""Whatever has happened to the input, the job and earlier runs, the answer is a fresh run's."""

import gzip
import os
import random
from pathlib import Path

import pytest

from tests.processes import descendants, is_gone, started, wait_for

JOB = """
import time
import mapfold
import helper

FACTOR = {factor}

def mapper(line, source):
    key, number = line.split()
    if key == "stall":
        time.sleep(int(number))
    mapfold.count(key)
    with open("names.txt") as names:
        yield helper.label(key), (source, names.read(), int(number) * FACTOR)

{reducer}
"""
#: This one compiles, and reads its side file as it loads.
QUICK_JOB = """
import time
import mapfold
from helper import label

NAME = open("names.txt").read()

def mapper(line, source):
    key, number = line.split()
    if key == "stall":
        time.sleep(int(number))
    mapfold.count("lines")
    yield label(key), (source, NAME, int(number) * {factor})

{reducer}
"""
REDUCERS = [
    "",
    "def reducer(key, values): yield key, list(values)",
    "def reducer(key, values): yield key, list(values)[::-1]",
    "def reducer(key, values): yield key, sum(v[2] for v in values)",
    "def reducer(key, values): yield key, sum(v[2] + len(v[1]) for v in values)",
    "def reducer(key, values): yield key, sorted(values)[:2]",
    "def reducer(key, values): yield key, sorted(values)[-2:]",
]


class World:
    def __init__(self, rng, job, flags):
        self.rng, self.job, self.flags = rng, job, flags
        self.factor, self.reducer = 1, REDUCERS[1]
        os.mkdir("in")
        for change in (self.edit_mapper, self.edit_module, self.edit_side_file, *[self.add] * 5):
            change()

    def _some_file(self):
        return self.rng.choice(sorted(Path("in").iterdir()))

    def _fill(self, path, lines):
        rng = self.rng
        rows = (f"{rng.choice('abc')} {rng.choice('0123456789x')}\n" for _ in range(lines))
        data = "".join(rows).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)

    def _write_job(self):
        Path("job.py").write_text(self.job.format(factor=self.factor, reducer=self.reducer))

    def add(self):
        name = f"in/{self.rng.randrange(10**6)}.{self.rng.choice(['txt', 'txt', 'gz'])}"
        self._fill(Path(name), self.rng.randrange(1, 30))

    def edit(self):
        """Keeping its time, and unless it is compressed, its size."""
        before = (path := self._some_file()).stat()
        self._fill(path, before.st_size // 4)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def append(self):
        with (path := self._some_file()).open("ab") as file:
            file.write(gzip.compress(b"d 1\n") if path.suffix == ".gz" else b"d 1\n")

    def touch(self):
        self._some_file().touch()

    def rename(self):
        """Perhaps over another."""
        path, other = self._some_file(), self._some_file()
        path.replace(other.with_suffix(path.suffix) if other != path else f"in/0{path.name}")

    def delete(self):
        self.add()
        self._some_file().unlink()

    def edit_mapper(self):
        self.factor += 1
        self._write_job()

    def edit_reducer(self):
        self.reducer = self.rng.choice([each for each in REDUCERS if each != self.reducer])
        self._write_job()

    def edit_module(self):
        suffix = self.rng.randrange(10**6)
        Path("helper.py").write_text(f"def label(key):\n    return key + '{suffix}'\n")

    def edit_side_file(self):
        Path("names.txt").write_text(f"{self.rng.randrange(10**6):06d}")

    def kill(self):
        """A run that has finished a new file, and is in the middle of the last."""
        self.add()
        Path("in/z.txt").write_text("a 1\nstall 600\n")
        before = set(Path("cache").glob("job-*/*"))
        with started("run", "job.py", *self.words(), "--cache", "cache") as process:
            wait_for(lambda: set(Path("cache").glob("job-*/*")) - before)
            children = descendants(process)
            process.kill()
            wait_for(lambda: all(map(is_gone, children)))
        Path("in/z.txt").unlink()

    def words(self):
        cut = self.rng.choice([(), (), ("--split-size", "60")])
        return (
            "in",
            "--file",
            "names.txt",
            "--skip-bad",
            "1000",
            "--workers",
            "2",
            *cut,
            *self.flags,
        )


@pytest.mark.parametrize(
    ("seed", "job", "flags"),
    [(1, JOB, ()), (2, QUICK_JOB, ("--compile-above", "100"))],
    ids=["interpreted", "both tiers"],
)
def test_a_cached_run_gives_the_bytes_of_a_fresh_one(both, monkeypatch, seed, job, flags):
    # Python itself misses an edit that keeps a module's size within one second.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    world = World(rng := random.Random(seed), job, flags)
    of_inputs = [world.add, world.edit, world.append, world.touch, world.rename, world.delete]
    of_mapper = [world.edit_mapper, world.edit_module, world.edit_side_file]
    changes = [*of_inputs, *of_mapper, world.kill, world.edit_reducer, world.edit_reducer]
    both(*world.words())
    for change in rng.sample(changes, len(changes)):
        change()
        ran, files = both(*world.words()), len(os.listdir("in"))
        assert ran.refusal is None
        if change in of_mapper:
            assert ran.reused == 0
        elif change != world.edit_reducer:
            assert ran.reused >= files - 1
        (family,) = Path("cache").iterdir()
        assert len({tuple(path.name.split("-")[:2]) for path in family.iterdir()}) == files
