"""The kinds of goal that a row can set."""

from dataclasses import dataclass

from benchmarks.model import Key, Measurement, Results, Verdict


@dataclass(frozen=True)
class Speedup:
    """Each of `of` is at least `factor` times as fast as the fastest of `over`."""

    factor: float | None  # None for a figure that is only shown
    over: tuple[str, ...] = ("duckdb", "polars", "clickhouse")
    of: tuple[str, ...] = ("mapfold", "mapfold-python", "mapfold-restyled")

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        seconds = {name: measured.seconds for name, measured in results[key].items()}
        rivals = [name for name in self.over if name in seconds]
        if not rivals:
            return []
        rival = min(rivals, key=seconds.__getitem__)
        # The rival that was left out might have been the faster. ClickHouse is not on every row.
        bound = None if {*self.over} - {*rivals, "clickhouse"} else self.factor
        ratios = {name: seconds[rival] / seconds[name] for name in self.of if name in seconds}
        return [
            Verdict(f"{name} over {rival}", ratio, bound, ratio >= (self.factor or 0))
            for name, ratio in ratios.items()
        ]


@dataclass(frozen=True)
class TimeLimit:
    seconds: float
    of: str = "mapfold"

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        if not (measured := results[key].get(self.of)):
            return []
        took = measured.seconds
        return [Verdict(f"{self.of} seconds", took, self.seconds, took <= self.seconds)]


@dataclass(frozen=True)
class MemoryLimit:
    """The process tree stays under a budget, plus an allowance for each process."""

    budget_mb: int
    process_mb: int
    of: str = "mapfold"

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        if not (measured := results[key].get(self.of)):
            return []
        limit = self.budget_mb + self.process_mb * measured.processes
        return [Verdict(f"{self.of} peak MB", measured.peak_mb, limit, measured.peak_mb < limit)]


@dataclass(frozen=True)
class Growth:
    """Ten times the input takes at most `factor` times as long."""

    factor: float | None = None
    of: str = "mapfold"

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        smaller = key._replace(scale=round(key.scale / 10, 9))
        if not (pair := both(results, self.of, key, smaller)):
            return []
        whole, tenth = pair
        ratio = whole.seconds / tenth.seconds
        met = self.factor is None or ratio <= self.factor
        return [
            Verdict(f"{self.of} time for 10x the input", ratio, self.factor, met),
            Verdict(f"{self.of} memory for 10x the input", whole.peak_mb / tenth.peak_mb),
        ]


@dataclass(frozen=True)
class Parallelism:
    """What several workers gain over one, and what they cost in memory."""

    of: str = "mapfold"

    def judge(self, results: Results, key: Key) -> list[Verdict]:
        if key.workers == 1 or not (pair := both(results, self.of, key, key._replace(workers=1))):
            return []
        several, one = pair
        return [
            Verdict(f"{self.of} speed against one worker", one.seconds / several.seconds),
            Verdict(f"{self.of} memory against one worker", several.peak_mb / one.peak_mb),
        ]


def both(results: Results, name: str, a: Key, b: Key) -> tuple[Measurement, Measurement] | None:
    first, second = (results.get(key, {}).get(name) for key in (a, b))
    return (first, second) if first and second else None
