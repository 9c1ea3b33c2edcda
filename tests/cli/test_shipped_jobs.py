"""votes, registrars, wordcount and the demo."""

import re
from collections import Counter
from pathlib import Path

import pytest

from mapfold.cli.demo import announce

BALLOTS = "Jaja\n jaja  booth 4\n\nJiji\n \t\nMickey Mouse\nJaja\n"
STATIONS = """
    import math

    def mapper(line):
        station, degrees = line.split(";")
        yield station, round(float(degrees) * 10)

    def reducer(station, tenths):
        mean = math.floor(sum(tenths) / len(tenths) + 0.5)
        yield station, (min(tenths) / 10, mean / 10, max(tenths) / 10)
"""


def rows(text):
    return [line.split("\t") for line in text.splitlines()]


def test_votes(cli, write):
    done = cli("run", "votes", write("booth", BALLOTS))
    assert done.stdout == "Jaja\t2\nJiji\t1\nMickey\t1\njaja\t1\n"
    assert "Blank ballots=2" in done.stderr
    done = cli("run", "votes", "booth", "-D", "candidates=Jaja,JIJI,Jojo")
    assert done.stdout == "JIJI\t1\nJaja\t3\n"
    assert "Blank ballots=2\n  Spoiled ballots=1" in done.stderr


def test_registrars_reads_thousands_and_tables_side_by_side(cli, write):
    table = "id ; Agente ; Total;\n1 ; Big & Co ; 382.972; 2 ; Small ; 910;\n3 ; Small ; 1.001;;;\n"
    done = cli("run", "registrars", write("in", table), "--top", 2)
    assert done.stdout == "Big & Co\t382972\nSmall\t1001\n"
    refusal = cli("run", "registrars", write("in", "1|Big|5\n"), status=1).stderr
    assert re.search("in, line 1: .*semicolons", refusal)
    assert "Traceback" not in refusal


def test_registrars_on_the_real_table(cli, shared):
    table = shared / "data/es-registrars/registrars-2014-01.csv"
    found = dict(rows(cli("run", "registrars", table, "--encoding", "latin-1").stdout))
    assert (len(found), sum(map(int, found.values()))) == (101, 1_677_955)
    assert found["1&1 Internet"] == "382972"
    assert re.search(
        r"csv, line \d+: .*--encoding", cli("run", "registrars", table, status=1).stderr
    )


@pytest.mark.parametrize("name", ["20", "boundaries", "complex-utf8", "rounding"])
def test_minimum_mean_and_maximum_of_real_measurements(cli, write, shared, name):
    data = shared / f"data/1brc/measurements-{name}.txt"
    found = rows(cli("run", write("job.py", STATIONS), data).stdout)
    # The published answers are in Java's order, by UTF-16 code unit.
    found.sort(key=lambda row: row[0].encode("utf-16-be"))
    answer = ", ".join(f"{station}={'/'.join(figures)}" for station, *figures in found)
    assert f"{{{answer}}}" == data.with_suffix(".out").read_text().strip()


def test_wordcount_agrees_with_madoop(cli, shared):
    parts = (shared / "data/madoop/correct-output").iterdir()
    expected = sorted(line.split() for part in parts for line in part.read_text().splitlines())
    assert rows(cli("run", "wordcount", shared / "data/madoop/input").stdout) == expected


def test_the_demo_counts_the_votes_that_it_wrote(cli):
    done = cli("demo", "--votes", 10_007, "--booths", 20, "--seed", 1, "--keep", "booths")
    booths = list(Path("booths").iterdir())
    tally = Counter(vote for booth in booths for vote in booth.read_text().split())
    assert (len(booths), tally.total()) == (20, 10_007)
    assert set(tally) == {"Jaja", "Jiji", "Jojo", "Juju", "Jinjin"}
    for name, votes in tally.items():
        assert re.search(rf"{name} +[█#]+ +{votes:,} ", done.stdout)
    assert done.stdout.endswith("{} wins with {:,} votes.\n".format(*tally.most_common(1)[0]))
    assert "File exists" in cli("demo", "--votes", 1, "--keep", "booths", status=2).stderr


def test_the_demo_announces_a_tie():
    assert announce({"Jaja": 2, "Jiji": 1, "Jojo": 2}).endswith("Jaja and Jojo have 2 votes each.")
