"""Random reducers: whatever the planner accepts must behave like the original."""

import os
import random

import pytest

from mapfold.folds import Folding
from mapfold.planner.folds import find_folding, find_pruning
from tests.planner.reference import AWKWARD, check, outcome, stretches

ROUNDS = int(os.environ.get("MAPFOLD_FUZZ_ROUNDS", "150"))
OTHER_CALLS = [
    "list({})[-1]",
    "2 in {}",
    "next(iter({}), None)",
    "min({}, key=lambda x: x % 2)",
    "statistics.mean({})",
    "functools.reduce(operator.add, {})",
]


class Writer:
    """Writes reducers that mostly fold, with a slip now and then that must prevent it."""

    def __init__(self, rng, pairs, prune):
        self.rng, self.pairs, self.prune = rng, pairs, prune

    def one(self, *options):
        return self.rng.choice(options)

    def slip(self, usual, *unusual):
        return self.one(*unusual) if self.rng.random() < 0.04 else usual

    def operand(self, names):
        x, y = self.rng.choices(names, k=2)
        x = self.slip(x, "t", "hi", "key", "w", "n")
        return self.one(x, x, x, f"{x} * 2", f"int({x})", f"float({x})", f"8 // {x}", f"{x} - {y}")

    def test(self, names):
        x = self.operand(names)
        return self.one(f"{x} > 1", f"{x} == 2", x, f"not {x}", f"{x} < 3 and {names[0]} != 1")

    def update(self, names):
        e = self.operand(names)
        best = [
            f"if {e} {self.one('>', '>', '>=')} hi: hi = {e}",
            f"if lo is None or lo > {e}: lo = {e}",
            self.one(f"top = max(top, {e})", f"top = max({e}, top)"),
            f"xs.append({e})",
        ]
        record = f"if {e} {self.one('>', '>=')} hi: hi, who = {e}, {self.operand(names)}"
        if self.prune:
            return self.one(*best, f"s.add({e})", record)
        best += [self.one(record, f"who = {e}", f"if who is None: who = {e}", "found = 2")]
        sums = [
            f"t += {e}",
            f"u = u - {e}",
            "n += 1",
            "n -= 2",
            "found = True",
            "t, n = t + 1, n + 1",
        ]
        return self.slip(
            self.one(*best, *sums), "break", "t = 0", "mean = t / n", f"ys.append({e})"
        )

    def block(self, names, depth):
        lines = []
        for _ in range(self.rng.randint(1, 3 - bool(depth))):
            choice = self.rng.random()
            if choice < 0.15:
                lines.append(f"{self.one('w', 'w', names[0])} = {self.operand(names)}")
                names = [*names, lines[-1].partition(" ")[0]]
            elif choice < 0.25:
                lines.append(f"if {self.test(names)}: {self.one('continue', 'raise KeyError')}")
                lines[-1] = lines[-1] if self.rng.random() < 0.8 else "continue"
            elif choice < 0.4 and depth < 2:
                lines += [f"if {self.test(names)}:", *self.block(names, depth + 1)]
                if self.rng.random() < 0.5:
                    lines += ["else:", *self.block(names, depth + 1)]
            elif choice < 0.55 and depth < 2:
                caught = self.one("", " TypeError", " (ZeroDivisionError, KeyError)", " Exception")
                lines += ["try:", *self.block(names, depth + 1), f"except{caught}:"]
                lines += self.one([" pass"], [" continue"], self.block(names, depth + 1))
                if self.rng.random() < 0.2:
                    lines += ["else:", *self.block(names, depth + 1)]
            else:
                lines.append(self.update(names))
        return [" " + line for line in lines]

    def source(self):
        if self.pairs:
            return self.one(("a, b", "values", ["a", "b"]), ("v", "values", ["v[0]", "v[1]"]))
        return "v", self.one("values", "values", "values", "list(values)", "xs"), ["v"]

    def call(self):
        target, source, names = self.source()
        clause = f"for {target} in {source}{self.one('', ' if ' + self.test(names))}"
        items = self.one("[{} {}]", "({} {})").format(self.operand(names), clause)
        items = self.one(items, items, "xs", "values")
        if self.prune:
            return self.one(f"len(set({items}))", f"sorted({items})[:2]", f"max({items}, key=abs)")
        plain = f"{self.one('sum', 'sum', 'min', 'max', 'len', 'any')}({items})"
        return self.one(*[plain] * 4, *(call.format(items) for call in OTHER_CALLS))

    def statement(self):
        target, source, names = self.source()
        choice = self.rng.random()
        if choice < 0.6:
            lines = [f"for {target} in {source}:", *self.block(names, 0)]
        elif choice < 0.7:
            lines = [f"xs = [{self.operand(names)} for {target} in {source}]"]
        else:
            lines = [f"yield key, {self.call()}"]
        inside = [" " + line for line in lines]
        wrapped = self.one(
            ["try:", *inside, f"except{self.one('', ' Exception')}: yield key, 'failed'"],
            [f"if key == {self.one('k', 'other')!r}:", *inside, self.one(" pass", " return")],
        )
        return wrapped if self.rng.random() < 0.2 else lines

    def reducer(self):
        lines = [
            f"t = u = {self.one('0', '0', '0.0', '5')}",
            f"n, hi, lo, top = 0, {self.one('0', '-math.inf', '1.0')}, None, 2",
            "xs, ys, s, found, who = [], [], set(), False, None",
        ]
        for _ in range(self.one(1, 1, 2)):
            lines += self.statement()
        rest = self.one(
            "0",
            "0",
            self.slip("0", "w", "v"),
            self.call(),
            "sorted(xs)[-1:]" if self.prune else "len(xs)",
        )
        return "\n".join([*lines, f"yield t, u, n, hi, lo, top, found, who, len(s), {rest}"])

    def values(self):
        odd = [x for x in self.rng.sample(AWKWARD, self.one(0, 0, 1, 2)) if x != 10**400]
        pool = [*self.one([1, 2, 3, 4], [0, 1, 2, -1], [0.5, 2.0, 4.0], [1, 1.0, 2, 2.0]), *odd]
        count = self.rng.randint(1, 8)
        if self.pairs:
            rows = [tuple(self.rng.choices(pool, k=2)) for _ in range(count)]
            return rows + [x for x in odd if self.rng.random() < 0.2]
        return self.rng.choices(pool, k=count)


def writers(seed, prune):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        yield Writer(rng, pairs=rng.random() < 0.3, prune=prune)


@pytest.mark.parametrize("seed", range(4))
def test_folding(reducer, seed):
    compared = 0
    for writer in writers(seed, prune=False):
        body, one_pass = writer.reducer(), writer.rng.random() < 0.2
        function = reducer(body)
        try:
            folding = find_folding(function, one_pass=one_pass)
            for _ in range(20 * isinstance(folding, Folding)):
                compared += check(function, folding, writer.values(), writer.rng, one_pass)
        except Exception as error:
            error.add_note(body)
            raise
    assert compared > 4 * ROUNDS


@pytest.mark.parametrize("seed", range(2))
def test_pruning(reducer, seed):
    dropped = 0
    for writer in writers(seed, prune=True):
        body = writer.reducer()
        function = reducer(body)
        pruning = find_pruning(function)
        for _ in range(20 * bool(pruning)):
            values = writer.values() + writer.values()
            parts = stretches(values, writer.rng)
            parts = [values] if len(parts) > 3 else parts
            kept = [value for part in parts for value in pruning.keep(part)]
            if pruning.holds is None or pruning.holds(kept):
                assert outcome(function, kept) == outcome(function, values), (body, values)
                dropped += len(kept) < len(values)
    assert dropped > ROUNDS
