"""Regular expressions give the answers of `re`. MAPFOLD_FUZZ_ROUNDS and _SEED widen the search."""

import os
import random
import re

import pytest

from mapfold.compiler.regex.tree import tree_of
from tests.compiler.harness import compare, define, reason

ROUNDS = int(os.environ.get("MAPFOLD_FUZZ_ROUNDS", "25"))
SEED = int(os.environ.get("MAPFOLD_FUZZ_SEED", "0"))

LINES = [
    *("", " ", "a", "It's a dog's life, isn't it?", "key=value; n=12; empty=", "aaab", "x1 y22 z"),
    '10.0.0.1 - - [14/Nov/2023:22:13:20 +0000] "GET /a/b.html?q=1 HTTP/1.1" 200 2569 "-" "curl"',
    *("ann@example.org, bob@mail.example.com", "<b>bold</b> and <i>x</i>", "-12.5e3 7. .5 +3"),
    *(
        "héllo wörld, ÉCOLE",
        "Привет, мир! «Ёж»",
        "日本語 テキスト、です。",
        "😀 a𝒳b ٣٤",
        "a\xa0b\u2003c",
    ),
    *(
        "w " * 70,
        "x" * 63,
        "x" * 64,
        "é" * 31 + "x—" + "y" * 70,
        "語" * 21 + "、、a",
        "\u017f\u212aİ",
    ),
]

EXPRESSIONS = r"""
"|".join(re.findall(r"[\w']+", line)), "|".join(re.findall(r"\b\w+\b", line.lower()))
"|".join(re.findall(r"\S+", line)), "|".join(re.findall(r"[a-z]{3,}", line, re.I | re.A))
"|".join(k + ":" + v for k, v in re.findall(r"(\w+)=(\d+)?", line))
re.sub(r"[^a-z ]", "", line), re.sub(r"\s+", " ", line), re.sub("x*", "-", line)
re.subn(r"(?P<user>\w+)@([\w.]+)", r"\2!\g<user>\n\g<0>é", line, count=1)
re.sub(r"\d+", lambda m: str(len(m[0])), line), re.sub("a", line[:1], line)
"|".join(re.split(r"\W+", line)), "|".join(re.split(r"([,;])\s*", line, maxsplit=1))
"|".join(re.split(r"\b", line)), "|".join(re.findall(r"<(.*?)>", line))
sum(m.end() - m.start(1) for m in re.finditer(r"(\w)\w*", line))
(m := LOG.match(line)) and (m.groups(), m["path"], m.group(1, "status"), m.span("path"))
(m := re.search(r"(-)?(\d+)(?:\.(\d*))?", line)) and (m.groups(), m.groups(""), m.span(3))
bool(re.fullmatch(r"(?:\w+\s?){1,3}", line)), re.match("a", line) is None, LOG.groups
re.compile(r"(?x) (?<=\s) \w+ (?!,)  # a word").sub("_", line), re.search(".", line).string
"|".join(re.findall(r"(\w)\1", line)), re.sub(r"(a*)+b", r"[\1]", line), re.escape("a.b")
(m := LOG.match(line)) and (m.groupdict()["status"], len(m.groupdict())), re.sub(r"\W", "", line)
re.search(r"(\w)(\w)", line).group(len(line) % 3), re.search(r"$", line).start()
""".strip().split("\n")

LOG = re.compile(r'(\S+) \S+ \S+ \[[^\]]+\] "[A-Z]+ (?P<path>\S+).*" (?P<status>\d{3}) (\d+|-)')


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_everyday_uses_stay_in_the_kernel(expression):
    mapper = define(f"def mapper(line):\n yield 0, ({expression})", re=re, LOG=LOG)
    assert compare(mapper, LINES) == []


def test_more_groups_than_registers_would_hold():
    pattern, template = re.compile("(.)" * 40), r"\40é\1-" * 8
    mapper = define(
        "def mapper(line):\n yield P.sub(T, line), '|'.join(P.split(line))", P=pattern, T=template
    )
    assert compare(mapper, LINES) == []


def test_a_missing_group_raises_index_error():
    mapper = define(
        """
        def mapper(line):
            for group in (2, -1, "other", "name"):
                try:
                    yield 0, re.match("(?P<name>.*)", line)[group]
                except IndexError:
                    yield 1, ""
        """,
        re=re,
    )
    assert compare(mapper, LINES) == []


@pytest.mark.parametrize(
    "expression",
    [
        *("re.match(line, line)", "re.match('(', line)", "re.match(b'a', line)"),
        *("re.match('a', 1)", "re.sub('a', 1, line)", r"re.sub('a', r'\3', line)"),
        *("re.match(LOG, line, re.I)", "LOG.match(line, 1)", "re.match('', line).row"),
        r"re.sub('(a)', r'\1é' * 17, line)",
    ],
)
def test_other_uses_are_left_to_cpython(expression):
    assert reason(define(f"def mapper(line):\n yield 0, bool({expression})", re=re, LOG=LOG))


def test_what_is_known_only_from_the_record_bails_out():
    mapper = define(
        r"""
        def mapper(line):
            yield re.sub("a", line, "banana", count=len(line) - 2), len(re.split("(x)|y", line))
        """,
        re=re,
    )
    assert compare(mapper, ["ab", "axb", r"\n.", "a", "ay"]) == [r"\n.", "a", "ay"]


def test_a_stack_that_outgrows_the_arena_bails_out(monkeypatch):
    monkeypatch.setattr("mapfold.tasks.native.running.ARENA", 1 << 16)
    mapper = define("def mapper(line):\n yield 0, re.match('(a|bc)*', line).end()", re=re)
    assert compare(mapper, ["abc" * 100, "abc" * 10_000]) == ["abc" * 10_000]


@pytest.mark.parametrize("lanes", [16, 64])
def test_character_tables_agree_with_str(lanes):
    mapper = define(
        r"""
        def mapper(line):
            yield line.lower(), (line.upper(), line.casefold(), "|".join(re.findall(r"\w+", line)))
            yield "", sum(c.isalpha() + 2 * c.isalnum() + 4 * c.isdigit() for c in line)
            yield "", (line.isalpha(), line.isalnum(), line.isnumeric(), line.isdecimal())
        """,
        re=re,
    )
    points = [*range(0x80, 0x3100), *range(0xFB00, 0x10500), *range(0x10FFF0, 0x110000)]
    lines = [
        "Ab" * (at % 9) + "".join(map(chr, points[at : at + 3])) for at in range(0, len(points), 3)
    ]
    assert compare(mapper, [*lines, *LINES, "ΟΔΟΣ ΣΑΣ", "Σ", "Straße"], lanes) == []


ATOMS = [
    *("a", "a", "b", "b", "ab", "c", "K", "s", " ", "1", "é", "я", "語", r"\n", r"\.", ".", "."),
    *(r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", "[ab]", "[^a]", "[a-z]", "[^b-k1]", r"[\w.]"),
    *("[а-яé]", r"[^\W\d]", r"[^é\s]", r"[\s\S]", "😀"),
]
ANCHORS = ["^", "$", r"\b", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", r"(?<!\w.)", "(?<=é|b)"]
REPEATS = ["*", "+", "?", "*", "+", "?", "{2}", "{1,3}", "{,2}", "{2,}", "{0}", "{,40}", "{33,}"]
WRAPPERS = [*["(%s)"] * 5, *["(?:%s)"] * 4, "(?=%s)", "(?!%s)", "(?>%s)", "(?i:%s)", "(?s-i:%s)"]
LETTERS = "aaaabbbbcAkKs  1._~~éÉяЯ語😀٣\xa0\u017f\u212a"


def random_pattern(rng, depth=2, atoms=ATOMS):
    def item():
        if rng.random() < 0.13:
            return rng.choice(ANCHORS)
        nested = depth and rng.random() < 0.35
        body = rng.choice(WRAPPERS) % random_pattern(rng, depth - 1, atoms) if nested else None
        repeat = rng.choice(REPEATS[: 10 if nested else None]) + rng.choice([*[""] * 7, *"??+"])
        return (body or rng.choice(atoms)) + repeat * (rng.random() < 0.5)

    counts = [rng.choice([0, 1, 1, 2, 2, 2, 3, 4]) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    return "|".join("".join(item() for _ in range(count)) for count in counts)


def random_subjects(rng, long, alphabet):
    for _ in range(120):
        letters = rng.sample(alphabet[: rng.choice([18, None])], rng.randint(2, 8))
        parts = rng.choices(letters, k=rng.randint(0, 9))
        if long and parts and rng.random() < 0.3:
            parts[rng.randrange(len(parts))] *= rng.randint(10, 70)
        yield "".join(parts)


#: A record cannot hold a newline, so `~` stands for it.
FUZZED = """
def mapper(line):
    text = line.replace("~", "\\n")
    for match in {matches}:
        if match:
            for group in range(PATTERN.groups + 1):
                yield group, match.span(group)
    yield -1, {other}
"""
MATCHES = ["PATTERN.finditer(text)"] * 3 + [
    f"[PATTERN.{method}(text)]" for method in ("match", "fullmatch", "search")
]
OTHERS = [
    "PATTERN.sub('', text)",
    "PATTERN.subn(r'<\\g<0>>', text)",
    "PATTERN.sub('', text, count=2)",
]


@pytest.mark.parametrize("seed", range(SEED, SEED + ROUNDS))
def test_generated_patterns(seed):
    rng = random.Random(seed)
    flags = sum(flag for flag in (re.I, re.A, re.S, re.M) if rng.random() < 0.2)
    # With few letters, there is far more to backtrack over.
    few = ["a", "b", "é", "(a)", "(b)", "(.)", "(a|ab)", "(?:(a)|(b))", "[aé]"], "aaabbbéé"
    atoms, alphabet = rng.choice([(ATOMS, LETTERS), few])
    source = random_pattern(rng, rng.randint(0, 2), atoms)
    pattern = re.compile(source, flags)
    others = OTHERS + ["'|'.join(PATTERN.findall(text))"] * (pattern.groups < 2)
    others += ["'|'.join(PATTERN.split(text))"] * (pattern.groups < 1)
    job = FUZZED.format(matches=rng.choice(MATCHES), other=rng.choice(others))
    # Long subjects could take years where repeats are nested, or many.
    long = not re.search(r"\)[*+{]", source) and len(re.findall("[*+{]", source)) < 4
    subjects = list(random_subjects(rng, long, alphabet))
    bailed = compare(define(job, PATTERN=pattern), subjects, rng.choice([16, 32, 64]))
    for subject in bailed:  # CPython can fail on a group in a possessive repeat.
        with pytest.raises(SystemError, match="span of capturing group"):
            list(pattern.finditer(subject.replace("~", "\n")))


def test_most_generated_patterns_are_native():
    patterns = [re.compile(random_pattern(random.Random(seed))) for seed in range(100)]
    assert sum(tree_of(pattern, False) is not None for pattern in patterns) > 60
