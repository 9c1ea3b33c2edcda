"""A job file's mapper and reducer in one plain loop, as a user would run them without mapfold."""

import csv
import json
import runpy
import sys
from collections import defaultdict
from pathlib import Path

READERS = {
    "lines": lambda file: (line.rstrip("\n") for line in file),
    "csv": csv.DictReader,
    "jsonl": lambda file: map(json.loads, file),
}


def main(job: str, directory: str, output: str) -> None:
    names = runpy.run_path(job)
    mapper, reducer, groups = names["mapper"], names["reducer"], defaultdict(list)

    def gather(pairs):
        for key, value in pairs or ():
            groups[key].append(value)

    gather(getattr(mapper, "setup", tuple)())
    for path in sorted(Path(directory).iterdir()):
        with path.open(encoding="utf-8", newline="") as file:
            for record in READERS[names.get("format", "lines")](file):
                for key, value in mapper(record) or ():
                    groups[key].append(value)
    gather(getattr(mapper, "cleanup", tuple)())
    with open(output, "w", encoding="utf-8") as file:
        for key in sorted(groups):
            for pair in reducer(key, groups[key]):
                cells = (
                    each for side in pair for each in (side if type(side) is tuple else [side])
                )
                file.write("\t".join(map(str, cells)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
