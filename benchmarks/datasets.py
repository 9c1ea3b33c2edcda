"""The inputs of the built-in rows. Sizes are those at scale 1."""

import gzip
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.data import (
    LATIN,
    Dataset,
    fill,
    names,
    pick,
    scatter,
    sentences,
    shuffled_ids,
    vocabulary,
    write_lines,
    zipf,
)

CANDIDATES = ["Jaja", "Jiji", "Jojo", "Juju", "Jinjin"]
ACCENTED = LATIN + "áéíñóüç"
CYRILLIC = "абвгдежзийклмнопрстуфхцчшщыьэюя"
GREEK = "αβγδεζηθικλμνξοπρστυφχψω"
KANA = "あいうえおかきくけこさしすせそたちつてとなにぬねの"


def write_votes(path: Path, count: float, rng: Generator) -> None:
    write_lines(path, count, lambda rows: pick(rng, CANDIDATES, len(rows)))


@Dataset
def election(directory: Path, scale: float, rng: Generator) -> None:
    for booth in range(1000):
        write_votes(directory / f"booth-{booth:04}.txt", 5000 * scale, rng)


@Dataset
def votes(directory: Path, scale: float, rng: Generator) -> None:
    write_votes(directory / "votes.txt", 100e6 * scale, rng)


@Dataset
def registrars(directory: Path, scale: float, rng: Generator) -> None:
    kinds = pick(rng, ["Internet", "Hosting", "Networks", "Domains SL", "Inc"], 500)
    companies = names(rng, 500) + " " + kinds
    counts = pl.Series([f"{count:,}".replace(",", ".") for count in range(1_000_000)])

    def lines(rows: np.ndarray) -> pl.Expr:
        n = len(rows)
        return fill("{} ; {} ; {};", rows % 500 + 1, pick(rng, companies, n), pick(rng, counts, n))

    write_lines(directory / "registrars.csv", 16e6 * scale, lines)


@Dataset
def words(directory: Path, scale: float, rng: Generator) -> None:
    known = vocabulary(rng, 494_000)
    write_lines(directory / "words.txt", 8e6 * scale, lambda r: sentences(rng, known, len(r), 10))


@Dataset
def foreign_words(directory: Path, scale: float, rng: Generator) -> None:
    known = vocabulary(rng, 300_000, (CYRILLIC, ACCENTED, GREEK, KANA))
    write_lines(directory / "words.txt", 3.5e6 * scale, lambda r: sentences(rng, known, len(r), 10))


@Dataset
def two_lines(directory: Path, scale: float, rng: Generator) -> None:
    (directory / "words.txt").write_text("to be or\nnot to be\n")


def write_pairs(directory: Path, ids: np.ndarray, rng: Generator) -> None:
    def lines(rows: np.ndarray) -> pl.Expr:
        return fill("u{}\t{}", ids[rows], rng.integers(1_000_000, size=len(rows)))

    write_lines(directory / "pairs.tsv", len(ids), lines)


@Dataset
def pairs(directory: Path, scale: float, rng: Generator) -> None:
    write_pairs(directory, shuffled_ids(rng, 16e6 * scale, 4000), rng)


@Dataset
def pairs_5m_keys(directory: Path, scale: float, rng: Generator) -> None:
    write_pairs(directory, shuffled_ids(rng, 16e6 * scale, 5e6 * scale), rng)


@Dataset
def pairs_10m_keys(directory: Path, scale: float, rng: Generator) -> None:
    write_pairs(directory, shuffled_ids(rng, 16e6 * scale, 10e6 * scale), rng)


def write_readings(path: Path, count: float, places: pl.Series, rng: Generator) -> None:
    def lines(rows: np.ndarray) -> pl.Expr:
        tenths = rng.normal(150, 120, len(rows)).astype(np.int64)
        return fill("{};{}", pick(rng, places, len(rows)), tenths / 10)

    write_lines(path, count, lines)


def station_names(rng: Generator) -> pl.Series:
    return names(rng, 413, (LATIN, LATIN, ACCENTED)) + pick(rng, ["", "", "ton", " City"], 413)


@Dataset
def stations(directory: Path, scale: float, rng: Generator) -> None:
    write_readings(directory / "readings.txt", 32e6 * scale, station_names(rng), rng)


@Dataset
def stations_gzip(directory: Path, scale: float, rng: Generator) -> None:
    """Several files, because nobody can split one gzip stream between cores."""
    places, plain = station_names(rng), directory / "readings.txt"
    for part in range(8):
        write_readings(plain, 3e6 * scale, places, rng)
        packed = gzip.compress(plain.read_bytes(), compresslevel=4, mtime=0)
        (directory / f"readings-{part}.txt.gz").write_bytes(packed)
    plain.unlink()


def timestamps(rows: np.ndarray, layout: str) -> pl.Series:
    return pl.Series(1_700_000_000_000 + rows * 40).cast(pl.Datetime("ms")).dt.strftime(layout)


def requests(rng: Generator) -> Callable[[np.ndarray], pl.Expr]:
    """The lines of one site's access log."""
    pages = pick(rng, ["/blog/", "/shop/item/", "/static/img/"], 20_000) + vocabulary(rng, 20_000)
    agents = [
        "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Mobile/15E148 Safari/604.1",
        "curl/8.5.0",
    ]

    def lines(rows: np.ndarray) -> pl.Expr:
        n = len(rows)
        return fill(
            '10.{}.{}.{} - - [{} +0000] "{} {} HTTP/1.1" {} {} "-" "{}"',
            *rng.integers(256, size=(3, n)),
            timestamps(rows, "%d/%b/%Y:%H:%M:%S"),
            pick(rng, ["GET", "POST", "-"], n, [0.9, 0.099, 0.001]),  # "-" does not match
            zipf(rng, pages, n),
            pick(rng, [200, 304, 404, 500], n, [0.85, 0.1, 0.04, 0.01]),
            rng.integers(100_000, size=n),
            pick(rng, agents, n),
        )

    return lines


@Dataset
def weblog(directory: Path, scale: float, rng: Generator) -> None:
    write_lines(directory / "access.log", 2.5e6 * scale, requests(rng))


@Dataset
def events(directory: Path, scale: float, rng: Generator) -> None:
    countries, known = names(rng, 200), vocabulary(rng, 20_000)

    def lines(rows: np.ndarray) -> pl.Expr:
        n = len(rows)
        return pl.struct(
            id=pl.Series(rows),
            time=timestamps(rows, "%Y-%m-%dT%H:%M:%SZ"),
            type=pick(rng, ["view", "click", "purchase"], n),
            user=pl.struct(name=zipf(rng, known, n), member=pl.Series(rng.random(n) < 0.3)),
            country=zipf(rng, countries, n),
            tags=pl.concat_list(zipf(rng, known, n), zipf(rng, known, n)),
            amount=pl.Series(rng.integers(1, 50_000, size=n) / 100),
        ).struct.json_encode()

    write_lines(directory / "events.jsonl", 3e6 * scale, lines)


@Dataset
def sales(directory: Path, scale: float, rng: Generator) -> None:
    cities = names(rng, 2000) + pick(rng, [", CA", ", NY", ", TX"], 2000)
    known = vocabulary(rng, 20_000)

    def lines(rows: np.ndarray) -> pl.Expr:
        n = len(rows)
        return fill(
            '{},{},"{}, {}"" wide","{}",{},{}',
            rows,
            timestamps(rows, "%Y-%m-%d"),
            sentences(rng, known, n, 3),
            rng.integers(10, 60, size=n),
            pick(rng, cities, n),
            rng.integers(1, 10, size=n),
            rng.integers(1, 50_000, size=n) / 100,
        )

    write_lines(directory / "sales.csv", 6e6 * scale, lines, "id,day,item,city,quantity,price\n")


@Dataset
def shop(directory: Path, scale: float, rng: Generator) -> None:
    """Customers and their orders. A few orders name a customer who does not exist."""
    count, people = round(1e6 * scale), names(rng, 5000)

    def customers(rows: np.ndarray) -> pl.Expr:
        n = len(rows)
        return fill("c{},{} {}", scatter(rows), pick(rng, people, n), pick(rng, people, n))

    def orders(rows: np.ndarray) -> pl.Expr:
        buyers = scatter(rng.integers(count * 1.01, size=len(rows)))
        return fill("{},c{},{}", rows, buyers, rng.integers(1, 50_000, size=len(rows)))

    write_lines(directory / "customers.csv", count, customers)
    write_lines(directory / "orders.csv", 12e6 * scale, orders)


@Dataset
def documents(directory: Path, scale: float, rng: Generator) -> None:
    known = vocabulary(rng, 200_000)

    def lines(rows: np.ndarray) -> pl.Expr:
        return fill("{}\t{}", rows, sentences(rng, known, len(rows), 40))

    write_lines(directory / "documents.tsv", 500_000 * scale, lines)


@Dataset
def wide_values(directory: Path, scale: float, rng: Generator) -> None:
    """Lines of 100 bytes: a choice of three keys (few, all distinct, only one), then a value."""

    def lines(rows: np.ndarray) -> pl.Expr:
        few = rng.integers(10, 100, size=len(rows))
        value = rng.integers(10**17, 10**18, size=(4, len(rows)))
        return fill("k{}\tk{}\thot\tdata-{}-{}-{}{}", few, scatter(rows), *value)

    write_lines(directory / "values.tsv", 20e6 * scale, lines)


def write_tpch(directory: Path, format: str, scale: float, *tables: str) -> None:
    tool = Path(sys.executable).with_name("tpchgen-cli")
    options = ["-s", f"{scale:g}", f"--tables={','.join(tables)}", "--output-dir", directory]
    subprocess.run([tool, format, *options], check=True, capture_output=True)


@Dataset
def lineitem_csv(directory: Path, scale: float, rng: Generator) -> None:
    """TPC-H at scale factor 0.5: three million rows."""
    write_tpch(directory, "csv", scale / 2, "lineitem")


@Dataset
def lineitem_parquet(directory: Path, scale: float, rng: Generator) -> None:
    """TPC-H at scale factor 2."""
    write_tpch(directory, "parquet", 2 * scale, "lineitem")
