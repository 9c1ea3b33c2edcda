"""The site's settings for HDFS, and the properties that say how new files are kept there."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from mapfold.model.errors import UsageError

_FOR_CLIENTS = ("fs.default", "fs.viewfs.", "dfs.", "hadoop.security.", "hadoop.rpc.")


def site_settings() -> dict[str, str]:
    """What a client needs of those in `HADOOP_CONF_DIR`. A node adds its driver's to them."""
    home = os.environ.get("HADOOP_HOME")
    return _site(os.environ.get("HADOOP_CONF_DIR") or (home and f"{home}/etc/hadoop"))


@cache
def _site(folder: str | None) -> dict[str, str]:
    from xml.etree import ElementTree

    found = {}
    for file in ("core-site.xml", "hdfs-site.xml") if folder else ():
        with suppress(OSError, SyntaxError):  # The client reads them too, and says what is wrong.
            for each in ElementTree.parse(f"{folder}/{file}").iter("property"):
                found[each.findtext("name", "").strip()] = each.findtext("value", "").strip()
    return {name: value for name, value in found.items() if value and name.startswith(_FOR_CLIENTS)}


def default_storage(properties: Mapping[str, str]) -> str:
    """Empty if none is set."""
    return properties.get("fs.defaultFS") or site_settings().get("fs.defaultFS", "")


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
