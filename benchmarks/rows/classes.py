"""Jobs that are written with classes of their own."""

from benchmarks import datasets
from benchmarks.rows.everyday import row

ROWS = [row("weblog-dataclass", datasets.weblog, "weblog_entries", 2)]
