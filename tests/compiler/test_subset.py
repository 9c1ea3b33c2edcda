"""Each construct gives CPython's answer, and stays in the kernel for ordinary lines."""

import math
import re
import statistics

import pytest

import mapfold
from tests.compiler.harness import compare, define, reason

ORDINARY = [
    *("", " ", "a", "a b", "  two  words ", "a,b,,c", "12", "-7", "+3", " 42 ", "3.25", "-0.5"),
    *("7,2", "-7,2", "7,-2", "1,0", "x;1;2.5", "Hello, World!", "tab\there", "aXbXXc", "1.5,2"),
    *("héllo wörld", "Привет мир", "日本語 テキスト", "😀 a", "a\xa0b\u3000c\u2003d", "ÉCOLE,ß"),
    *("w " * 70, "x" * 63, "x" * 64, "é" * 31 + " \u2003" + "y" * 70, "1,2,3,4,5,6,7,8,9" * 9),
]
AWKWARD = [
    *("1_000", "٣", "²", "nan", "inf", "1e5", "1e999", ".", "5.", ".5", "--1", "-", "0x10", "-0.0"),
    *("9223372036854775807", "-9223372036854775808", "1" * 30, "0.1234567890123456789", "1 2"),
    *("9007199254740993,1", "4611686018427387904,2", "\x1c1", "a\x00b", "\x85a\x1f", "İΣ", "nan,1"),
]

EXPRESSIONS = """
len(line)
line[0]
line[-1], line[1:3], line[:-1], line[2:], line[-3:-1], line[5:2], line[:]
line[::-1], line[::2]
line.split()[0]
len(line.split()), "|".join(line.split())
"|".join(line.split(None, 1)), "|".join(line.rsplit(None, 1))
"|".join(line.split(",")), "|".join(line.split(",", 2)), "|".join(line.rsplit(",", 1))
"|".join(line.split("XX")), "|".join(line.rsplit("X")), "|".join(line.split("é", maxsplit=1))
line.partition(","), line.rpartition(" "), line.partition("XX")
line.strip(), line.lstrip(), line.rstrip()
line.strip("a!H-"), line.rstrip("éßd"), line.lstrip(line[:1])
line.lower(), line.upper(), line.title(), line.casefold()
line.replace(",", ""), line.replace("X", "yy"), line.replace("XX", "-", 1), line.replace("é", "e")
line.startswith("a"), line.endswith(("c", "ß")), line.startswith(""), line.startswith("Hello, World")
line.find("b"), line.rfind("X"), line.find("wö"), line.find(",", 2), line.count("X"), line.count("")
line.index(" ")
line.isdigit(), line.isalpha(), line.isalnum(), line.isspace(), line.isupper(), line.isascii()
line.removeprefix("a"), line.removesuffix("c"), line.zfill(5)
"a" in line, "wörld" in line, line in "a b c", line in ("a", "12"), line not in ["a", 12]
line == "a b", line != "a", line < "b", line >= "héllo", line == 12, line is None
line + "!" + line, line * 2, f"{line}:{len(line)}:{len(line) / 4}", f"{line!r:>10}|{len(line):03d}"
"%s=%d" % (line, len(line)), "{}-{}".format(line, 1.5), str(len(line)), repr(line), str(not line)
int(line)
float(line)
int(float(line)), round(float(line)), round(float(line), 1), abs(float(line)), str(float(line))
-int(line), ~int(line), abs(int(line)), int(line) ** 2, int(line) << 3, int(line) >> 1, int(line) & 5
A + B, A - B, A * B, A < B, A == B, min(A, B), max(A, B, 3), A and B, A or B, 0 < A <= 7
A / B, A // B, A % B, divmod(A, B)
X + B, X / B, X // B, X % B, X == B, X < B, X ** 2
math.floor(X), math.ceil(X), math.sqrt(X), math.isnan(X), math.log(X)
sum(len(w) for w in line.split()), sum(ord(c) for c in line), sum([X, 0.1, 0.2])
"|".join(sorted(line.split())), "|".join(sorted(line.split(","), key=len, reverse=True))
"|".join([w.upper() for w in line.split() if len(w) > 1]), "".join(reversed(line))
max(line.split(), key=len, default=None), any(c.isdigit() for c in line), all(line.split(","))
"|".join(a + b for a, b in zip(line.split(), line.split()[1:]))
sum(i * len(w) for i, w in enumerate(line.split(), 1)), sum(range(len(line))), len(range(1, len(line), 3))
"|".join(map(str.strip, filter(None, line.split(",")))), sum(map(int, line.split(",")))
(line, 1) < ("a", 2), (line, 1) == ("a", 1), line.split() == ["a", "b"], ("x", "y")[len(line) % 2]
statistics.median([int(n) for n in line.split(",")])
isinstance(line, str), isinstance(len(line), (float, str)), type(line) is str, bool(line)
line.split(",").count(""), line.split(",").index("b"), len(line.split() + ["end"]), chr(65 + len(line))
""".strip().splitlines()

BODIES = {
    "unpacking": """
        a, b = line.split(",")
        first, *middle, last = (line + ",z").split(",")
        (c, d), e = line.partition(",")[::2], len(middle)
        yield (a, b, first, last), (c, d, e)
    """,
    "taking the next": """
        words = (word.upper() for word in line.split() if word != "b")
        first = next(words, None)
        if first == "A":
            yield next(words, "none"), 0
        letters = iter(line[:3] + "xy")
        yield first, (next(letters), next(letters), "".join(letters), list(words))
        cells = enumerate(line.split(","))
        while (cell := next(cells, None)) is not None:
            yield cell
    """,
    "a few fields": """
        words, cells = line.split(), line.split(",")
        if words and len(cells) < 4:
            yield words[0], cells[0]
        try:
            yield line.split(None, 1)[1], line.split(",", 2)[2]
        except IndexError:
            key, rest = (line + " x").split(" ", 1)
            yield key, rest
        yield line.split()[2], len(line.split(None, 2))
    """,
    "except": """
        try:
            fields = line.split(",")
            n = int(fields[0]) // int(fields[1])
        except IndexError:
            n = None
        except (ValueError, ZeroDivisionError):
            mapfold.count("bad", len(line))
            return
        else:
            mapfold.count("good")
        yield "n", n
    """,
    "a bail-out is not caught": """
        try:
            yield "before", 1
            yield "n", int(line) * 4
        except:
            yield "caught", 1
    """,
    "types that change": """
        best = None
        for word in line.split():
            if word.isascii() and word.isdigit():
                best = len(word)
            elif best is None or word[0] == "w":
                best = word
            else:
                break
        else:
            yield "finished", 0.5
        yield "best", best
    """,
    "while": """
        at = found = 0
        while (at := line.find(",", at) + 1) > 0:
            if at % 2:
                continue
            found += at
        yield found, at
    """,
    "lists": """
        words = []
        for word in line.split():
            words.append(word.lower())
        words += ["end"]
        words.sort(reverse=True)
        words[0] = words.pop()  if len(words) > 1 else "only"
        for i in range(len(words) - 1):
            yield (words[i], words[i + 1]), i
    """,
    "helpers": """
        def pairs(text, n):
            for word in text.split():
                if len(word) >= n:
                    yield word, n
            yield "end", 0
        yield from pairs(line, 2)
        for word, n in pairs(line, 1):
            yield double(word), double(n)
    """,
    "returned pairs": """
        return [(word, 1) for word in line.split()] if line else None
    """,
    "raise": """
        try:
            if not line:
                raise KeyError(f"no {line}")
            assert len(line) > 1
        except LookupError:
            yield "empty", True
        except AssertionError:
            yield "short", False
    """,
}


def double(value, times=2):
    return value * times


def mapper_of(body):
    lines = "\n".join("    " + line for line in body.splitlines())
    names = {"mapfold": mapfold, "math": math, "statistics": statistics, "double": double}
    return define(f"def mapper(line):\n{lines}", **names)


@pytest.mark.parametrize("number", range(len(EXPRESSIONS)))
def test_expression(number):
    expression = EXPRESSIONS[number]
    numbers = {"A": 'int(line.split(",")[0])', "B": 'int(line.split(",")[1])'}
    numbers["X"] = 'float(line.split(",")[0])'
    used = re.findall(r"\b[ABX]\b(?!\")", expression)
    body = "".join(f"{name} = {text}\n" for name, text in numbers.items() if name in used)
    mapper = mapper_of(f"{body}yield 0, ({expression})")
    bailed = compare(mapper, ORDINARY + AWKWARD, lanes=(16, 32, 64)[number % 3])
    assert not set(bailed) & set(ORDINARY), expression


@pytest.mark.parametrize("name", BODIES)
def test_statements(name):
    bailed = compare(mapper_of(BODIES[name]), ORDINARY + AWKWARD)
    assert not {line for line in bailed if line.isascii()} & set(ORDINARY)


@pytest.mark.parametrize("lanes", [16, 32, 64])
def test_splitting_across_vectors(lanes):
    spaces = [chr(point) for point in range(0x3100) if chr(point).isspace()]
    near = ["\u200b", "\u2010", "\u1681", "\u3001", "©", "\u205e"]
    separators = [each for each in spaces + near if each not in "\r\n"]
    lines = [f"{'a' * n}{gap}b{gap}" for gap in separators for n in range(lanes - 4, lanes + 2)]
    mapper = mapper_of("yield '|'.join(line.split()), (line.strip(), line.split(None, 1)[-1])")
    assert compare(mapper, lines, lanes) == []


@pytest.mark.parametrize(
    "body",
    [
        "a = line.split()\nb = a\na.append('x')\nyield len(a), len(b)",
        "a = line.split()\nb = a\na += ['x']\nyield len(a), len(b)",
        "words = (w for w in line.split())\nyield '|'.join(words), '|'.join(words)",
        "a = iter(line)\nb = a\nyield next(a, ''), next(b, '')",
        "a = iter(line + ' ')\nfor c in a:\n    yield c, next(a, '')",
        "a = iter(line)\nb = (c for c in a)\nyield next(a, ''), ''.join(b)",
        "def skip(a):\n    next(a, '')\nb = iter(line)\nskip(b)\nyield ''.join(b), 1",
        "n = 1\nf = lambda: n\nn = 2\nyield f(), 0",
        "n = 1\ng = (n for w in line)\nn = 2\nyield sum(g), 0",
        "a = line.split()\nfor w in a:\n    if len(a) < 5:\n        a.append(w)\n    yield w, 1",
        "def words():\n    try:\n        yield from line.split()\n    except:\n        mapfold.count('left')\nfor w in words():\n    yield w, 1\n    break",
        "yield line.size, 1",
        "yield line[:2]",
        "return line, 1",
    ],
)
def test_what_would_differ_is_left_to_cpython(body):
    mapper = mapper_of(body)
    if reason(mapper) is None:
        assert "a b" in compare(mapper, ORDINARY, least=0)
    else:
        assert reason(mapper)


def test_the_reason_names_the_line():
    mapper = define("import os\ndef mapper(line):\n    x = 1\n    yield os.getcwd(), x")
    assert reason(mapper).endswith(":4 calls getcwd")


def test_an_unsupported_call_on_one_branch_bails_only_there():
    mapper = mapper_of("if line == 'a':\n    print(line)\nyield line, 1")
    assert compare(mapper, ORDINARY) == ["a"]
