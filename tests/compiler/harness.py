"""Running a function as a kernel, one record at a time, beside CPython."""

import functools
import itertools
import textwrap

from mapfold.analysis.syntax import remember
from mapfold.compiler.kernels import READERS, JobKernel, NotCompiled
from mapfold.compiler.runtime.shuffle import driver
from mapfold.model import counters
from mapfold.model.settings import MB, Settings
from mapfold.sources.base import Records
from mapfold.sources.lines import Lines
from mapfold.system.memory import PADDING, Buffer
from mapfold.system.plugins import load
from mapfold.tasks.context import Context, Meter
from mapfold.tasks.native.running import Runner, empty_stage, new_workspace
from mapfold.tasks.native.stream import StreamOutput
from mapfold.tasks.pairs import snapshot, take, yielding

BAILED = "bailed"
_names = itertools.count()
_buffer = functools.lru_cache(Buffer)


def define(source, name="mapper", **names):
    """The function called `name` in `source`, with its source on record."""
    source, file = textwrap.dedent(source), f"<test {next(_names)}>"
    remember(file, source)
    exec(compile(source, file, "exec"), names)
    return names[name]


class Compiled:
    """Raises NotCompiled. Calling it gives a record's pairs and counters, or BAILED."""

    def __init__(self, mapper, ascii, lanes=None, syntax=None, sample=b"", profile=None):
        self.syntax = syntax or Lines("utf-8")
        reader = load(READERS[self.syntax.name])(self.syntax, sample, ascii)
        call = driver.Call(reader, mapper, None)
        self.kernel = JobKernel(call, (), lanes=lanes, sample=sample, profile=profile)
        self.kernel.export_line_counter(reader, ascii)
        self._context = Context(Settings(), "", 512 * MB, Meter(), print)
        self._space = new_workspace(self._context)
        self._space.most_held = 1
        self._output = StreamOutput(self.kernel, self._space, self, admit_keys=False)
        self._runner = Runner(self.kernel, self._space, self._output, self._context)
        self._count_lines = self._space.entry(self.kernel, "count_lines")

    def write(self, keys, values):
        self._pairs += zip(keys, values)

    def __call__(self, record):
        data, space = (record.encode() if isinstance(record, str) else record) + b"\n", self._space
        # The record ends just where the padding begins, and a guard page follows that.
        buffer = _buffer(-(-len(data) // PADDING) * PADDING)
        buffer.view[:] = data.rjust(buffer.size, b"\0")
        space.end = buffer.address + buffer.size
        space.at = space.end - len(data)
        if self._count_lines() < 0:
            return BAILED
        self._pairs, bailed = [], False
        self._context.meter.counters.clear()
        while space.at < space.end:
            self._runner.run()
            bailed |= space.held > 0
            self._runner.drain()
            empty_stage(space)
        self._runner.collect_counters()
        self._output.flush()
        return BAILED if bailed else (self._pairs, dict(self._context.meter.counters))

    def each_row(self, block):
        """For a block of columns, and a mapper that yields one pair for each row."""
        space, results = self._space, []
        space.at, space.end = block.buffer.address, block.buffer.address + block.size
        assert self._count_lines() == block.size // 4
        while space.at < space.end:
            self._pairs = []
            self._runner.run()
            self._runner.drain()
            self._output.flush()
            results += [([pair], {}) for pair in self._pairs] + [BAILED] * space.held
            empty_stage(space)
        return results


def interpreted(mapper, record, syntax):
    """A record's pairs and counters, or the exception."""
    pairs, counts = [], {}
    data = record.encode() if isinstance(record, str) else record
    try:
        with counters.counting(counts):
            for batch in syntax.parse(data + b"\n"):
                if not isinstance(batch, Records):
                    return ValueError(batch.cause)
                counters.add(counts, batch.counts)
                for each in batch.records:
                    pairs += zip(*take(yielding(mapper)(each), snapshot))
    except Exception as error:
        return error
    return pairs, counts


def compare(mapper, records, lanes=None, syntax=None, sample=b"", least=0.25):
    """Assert that kernels agree with CPython. Returns the sound records that they bailed on.

    A record that bails out is compared with nothing, so the kernel must finish at `least` that
    share of the sound ones. 0 is for code that is meant to bail out.
    """
    for ascii in (True, False):
        compiled, bailed, done = Compiled(mapper, ascii, lanes, syntax, sample), [], 0
        for record in [each for each in records if each.isascii() or not ascii]:
            expected, got = interpreted(mapper, record, compiled.syntax), compiled(record)
            if got != BAILED:
                assert _shown(got) == _shown(expected), f"{record!r}: {got!r} != {expected!r}"
                done += 1
            elif not isinstance(expected, Exception):
                bailed.append(record)
    assert done >= least * max(done + len(bailed), 1), f"only {done} records were compared"
    return bailed


def _shown(result):
    return repr(result if isinstance(result, Exception) else (result[0], sorted(result[1].items())))


def reason(mapper):
    """Why it is not compiled; None if it is."""
    try:
        Compiled(mapper, ascii=False)
    except NotCompiled as refusal:
        return str(refusal.reason)
    return None
