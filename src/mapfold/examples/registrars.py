"""Find the largest number of domains that each registrar has in a table like this one:

    1 ; 1&1 Internet ; 382.972 ; 36 ; WEIS CONSULTING ; 4.154

    mapfold run registrars registrars.csv --encoding latin-1 --top 5

Two things in such a file are easy to get wrong. The point groups thousands, so 382.972 is not a
decimal. And a row holds several entries side by side, three cells each.
"""

import csv
from collections.abc import Iterable, Iterator
from unicodedata import normalize

from mapfold import JobError

PADDING = ' \t"\xa0'


def mapper(line: str, *, separator: str = ";") -> Iterator[tuple[str, int]]:
    cells = line.split(separator)
    if len(cells) == 1:
        # A spreadsheet may have saved the table with tabs or commas.
        cells = next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
    for first in range(0, len(cells), 3):
        rank = cells[first].strip(PADDING)
        # Titles, headings and empty cells have no rank.
        if not rank[:1].isdigit():
            continue
        # Whatever else is amiss stops the job, which names the file and the line.
        if not rank.isdigit() or first + 3 > len(cells):
            raise JobError("expected rank;registrar;domains, with semicolons or -D separator")
        registrar, count = cells[first + 1].strip(PADDING), cells[first + 2].strip(PADDING)
        if not registrar.strip("0123456789."):
            raise JobError("expected a registrar's name after each rank")
        if "." in count[-3:]:
            raise JobError("expected three digits after the point, as in 3.300")
        try:
            domains = int(count.replace(".", ""))
        except ValueError:
            domains = with_exponent(count)
        # Copied names often have no-break spaces, or accents as characters of their own.
        if not registrar.isascii():
            registrar = normalize("NFC", registrar.replace("\xa0", " "))
        yield registrar, domains


def with_exponent(count: str) -> int:
    """A spreadsheet may show 382.972 as 3.82972E+02. One that rounds it has lost the number."""
    digits, _, exponent = count.replace(".", "").partition("E+")
    if not (digits.isdecimal() and exponent.isdecimal() and count[1] in ".E"):
        raise JobError(f"expected a number of domains such as 3.300, not {count!r}")
    if len(digits) - int(exponent) not in (1, 4):
        raise JobError(f"expected every digit of the number of domains, not {count!r}")
    return int(digits)


def reducer(registrar: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
    yield registrar, max(counts)
