"""Write an election into booth files, count it with the `votes` job, and name the winner."""

import os
import random
import sys
from collections.abc import Sequence

from mapfold.api.result import Result
from mapfold.api.running import Request
from mapfold.cli.arguments import Parser, settings_from
from mapfold.cli.run import run_and_show
from mapfold.jobs.loading import find_job
from mapfold.model.errors import UsageError

CANDIDATES = ("Jaja", "Jiji", "Jojo", "Juju", "Jinjin")
_MOST_BOOTHS = 1_000_000
_BAR_WIDTH = 50


def main(arguments: Sequence[str]) -> int:
    parser = Parser("demo", "[OPTION...]", __doc__)
    parser.add_argument("--votes", type=int, default=5_000_000, help="default 5,000,000")
    parser.add_argument("--booths", type=int, default=1000, help="default 1,000")
    parser.add_argument("--seed", type=int, help="hold the same election again")
    parser.add_argument("--keep", metavar="FOLDER", help="write the booths here, and leave them")
    parser.add_settings(["workers", "compile"])
    parsed = parser.parse(arguments)
    if parsed.votes < 1 or not 1 <= parsed.booths <= _MOST_BOOTHS:
        parser.error(f"an election needs at least one vote, in 1 to {_MOST_BOOTHS:,} booths")
    settings, params = settings_from(parsed)

    result = Result()
    booths = parsed.keep or os.path.join(result.folder, "booths")
    print(f"Writing {parsed.votes:,} votes into {parsed.booths:,} booths", file=sys.stderr)
    write_booths(booths, parsed.votes, parsed.booths, random.Random(parsed.seed))
    run_and_show(Request(find_job("votes"), [booths], None, params, settings, result.folder))
    print(announce(dict(result)))
    return 0


def write_booths(folder: str, votes: int, booths: int, chance: random.Random) -> None:
    try:
        os.makedirs(folder)
    except OSError as error:
        raise UsageError(f"cannot make the new folder {folder}: {error.strerror}") from None
    # One random byte picks each ballot, so a candidate's popularity is a share of 256.
    popularity = [chance.uniform(1, 2) for _ in CANDIDATES]
    ballots = chance.choices([f"{name}\n" for name in CANDIDATES], popularity, k=256)
    for booth in range(booths):
        count = votes // booths + (booth < votes % booths)
        with open(os.path.join(folder, f"booth-{booth:04d}.txt"), "w") as file:
            file.write("".join(map(ballots.__getitem__, chance.randbytes(count))))


def announce(tally: dict[str, int]) -> str:
    most, total = max(tally.values(), default=0), sum(tally.values())
    if not total:
        return "Nobody has a vote."
    block = "█" if sys.stdout.encoding.lower().startswith("utf") else "#"
    rows = [
        f"{name:<7}{block * round(_BAR_WIDTH * n / most):<{_BAR_WIDTH}} {n:>10,} {n / total:6.1%}"
        for name, n in sorted(tally.items(), key=lambda pair: -pair[1])
    ]
    leaders = [name for name, n in tally.items() if n == most]
    verdict = f"{leaders[0]} wins with {most:,} votes."
    if len(leaders) > 1:
        verdict = f"It is a tie: {' and '.join(leaders)} have {most:,} votes each."
    return "\n".join(["", *rows, "", verdict])
