"""The properties that say how new files on HDFS are kept, which neither client reads itself."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from mapfold.model.errors import UsageError


class NewFiles(NamedTuple):
    umask: int
    #: None leaves these to the NameNode.
    replication: int | None
    block_size: int | None

    @property
    def mode(self) -> int:
        return 0o666 & ~self.umask


def new_files(properties: Mapping[str, str]) -> NewFiles:
    def value(name: str, pattern: str, expected: str) -> str:
        text = properties.get(name, "").strip().lower()
        if text and not re.fullmatch(pattern, text):
            raise UsageError(f"mapfold takes {name} as {expected}")
        return text

    umask = value("fs.permissions.umask-mode", "0?[0-7]{1,3}", "an octal number, such as 077")
    copies = value("dfs.replication", "[1-9][0-9]{0,2}", "a number of copies, such as 3")
    size = value("dfs.blocksize", "[1-9][0-9]{0,11}[kmg]?", "a size, such as 128m")
    unit = 1 << 10 * ("kmg".find(size[-1:]) + 1)
    return NewFiles(
        int(umask or "022", 8),
        int(copies) if copies else None,
        int(size.rstrip("kmg")) * unit if size else None,
    )
