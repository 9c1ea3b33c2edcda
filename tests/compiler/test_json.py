"""The `jsonl` format and `json.loads` in kernels, against the standard library."""

import json

import pytest

import mapfold
from mapfold.sources.jsonl import JsonLines
from tests.compiler.fuzzing import ROUNDS, fuzz, generator, mutated
from tests.compiler.harness import Compiled, compare, define, reason

SYNTAX = JsonLines("utf-8")
EVENTS = [
    '{"s":"a","n":1,"o":{"x":1.5,"y":2.5},"l":["p","q"],"b":true,"m":[{"k":1},{"k":2}]}',
    '{ "l" : [ ], "n" : -2.5e3 , "s" : "é\\n\\"\\u00e9\\ud83d\\ude00", "o":{}, "b":false, "m":[]}',
    '{"s":"old","\\u0073":"new","n":-0,"o":{"y":0.0},"l":["s"],"b":null,"m":[{}],"rare":"r"}',
    '\t{"é":"x","a long key, with 1":7,"a long key, with 2":8,"s":"","n":3,"o":{},"l":[],"m":[]} ',
    " \t",
]
SAMPLE = "\n".join(EVENTS).encode()
#: Whatever the job reads, none of these may pass for a record.
_BAD = r"""01 - 1. .5 1e 1e+ +1 1.e1 0x1 tru truE nul falsy None 'a' "a "\x" "\u12g4" "\u12"
[1,] [,] [1:2] [1}] [ ] {"a"} {"a":} {"a":1,} {1:2} {"a":1] {"a"::1} "a""b" 1,,"a":1 -a"""
BAD_VALUES = [*_BAD.split(), "", "1 2", '"\t"', '"\0"', "\x0c1", "1}{", "1" * 5000, "[" * 200_000]
UNUSUAL_VALUES = ["NaN", "-Infinity", "1e999", "9" * 70, '"\\ud800"', "[" * 99 + "]" * 99]
PIECES = [*'{}[]:,""\\\\ \t\0\x1f-+.eE019ué', "\\u", "\\ud83d", "\\ude00", "true", "null", "NaN"]


def types_of(kernel):
    return tuple(tuple(codec.kind for codec in side) for side in (kernel.keys, kernel.values))


def mapper_of(body, parameter="e"):
    return define(f"def mapper({parameter}):\n    " + body.replace("\n", "\n    "), json=json)


@pytest.mark.parametrize(
    "body",
    [
        "yield e['s'], e['n']",
        "yield e.get('rare'), e.get('b', 0)\nyield e.get('none', 'x'), e.get('é')",
        "yield ('b' in e, 'none' in e, e['s'] in e), e.get('a long key, with 1')",
        "try:\n    yield 'x', e['o']['x']\nexcept KeyError:\n    yield 'none', 0.0",
        "yield (bool(e), bool(e['o']), not e['l']), (len(e['o']), len(e['l']))",
        "for key, value in e['o'].items():\n    yield key, value",
        "yield ','.join(e['o']), sum(e['o'].values())",
        "for at, item in enumerate(e['l']):\n    yield item, (at, e['l'][at], e['l'][-1])",
        "try:\n    yield e['l'][1], 1\nexcept IndexError:\n    yield 'short', 0",
        "yield ' '.join(sorted(e['l'])[:1] + e['l'][1:]), ('s' in e['l'], e['l'] == ['s'])",
        "yield 'k', sum(each.get('k', 0) for each in e['m'])",
        "yield (isinstance(e['n'], int), isinstance(e['l'], list)), e.get('b') is None",
        "yield e['s'].upper()[:3], len(e['s'])",
        "yield e.get('o', {}).get('y', 1.0), len(e.get('none') or [])",
    ],
)
def test_records(body):
    assert fuzz(mapper_of(body), EVENTS, syntax=SYNTAX, sample=SAMPLE) == 1


@pytest.mark.parametrize(
    "body",
    [
        "yield e['id'], e",
        "yield e['id'], ('tagged', e['tags'], {'at': e['at']}, [e['pair']])",
        "name, count = e['pair']\nyield name, count + e['pair'][1]",
        "yield (e['at'] == {}, e['at'] != {}, type(e['id']) == int), e['tags'] == []",
    ],
)
def test_whole_values(body):
    usual = [
        '{"id":1,"tags":["a","b"],"at":{"x":1.5},"pair":["a",1]}',
        '{"id":2,"tags":[],"at":{},"pair":["é",2]}',
    ]
    changes = [('"b"', "3"), ("1]", "1,2]"), ('"x"', '"y"'), ("1.5", '1.5,"x":2.5'), ("id", "di")]
    records = [*usual, *(usual[0].replace(*change) for change in changes)]
    bailed = compare(mapper_of(body), records, syntax=SYNTAX, sample="\n".join(usual).encode())
    assert not {*usual} & {*bailed}


def test_unused_fields_are_checked():
    records = [f'{{"s":"a","unused":{value}}}' for value in BAD_VALUES + UNUSUAL_VALUES]
    compare(mapper_of("yield e['s'], 1"), [*records, b'{"s":"a","u":"\xff"}'], syntax=SYNTAX)


def test_values_of_unexpected_types_bail_out():
    records = [f'{{"s":{value},"n":1}}' for value in ["1", "null", "[]", *UNUSUAL_VALUES]]
    records += ["[]", "1", '"s"', "null", '{"s":"a","n":9223372036854775808}', '{"s":"a"}']
    mapper, usual = mapper_of("yield e['s'], e.get('n')"), '{"s":"a","n":1}'
    bailed = compare(mapper, [usual, *records], syntax=SYNTAX, sample=SAMPLE, least=0.05)
    # CPython raises on the four that are not objects.
    assert bailed == [record for record in records if record.startswith("{")]


def test_repeated_keys_count_once():
    mapper = mapper_of("yield len(e), 0\nyield from e.items()")
    assert compare(mapper, ['{"a":1,"b":2,"a":3}'], syntax=SYNTAX, sample=b'{"a":1}', least=0)


def test_only_the_types_in_the_sample_are_compiled():
    mapper = mapper_of("yield e.get('s'), e.get('n', 0)")
    kernel = Compiled(mapper, True, syntax=SYNTAX, sample=b'{"s":"a","n":1.5}\n{"s":').kernel
    assert types_of(kernel) == ((str,), (float,))


@pytest.mark.parametrize(
    "body",
    [
        "if e['s'] == 'a' and e['b']:\n    yield e['s'], e['o']['x']",
        "for word in e['s'].lower().split():\n    yield word, e['n'] * 2",
        "for item in e['l']:\n    yield item, float(e['n'])",
        "name = e.get('s')\nif name:\n    yield name.strip(), len(e['l'])",
        "yield e['l'][0], sum(each['k'] * 2 for each in e['m'])",
    ],
)
def test_with_no_sample_types_follow_from_their_use(body):
    assert fuzz(mapper_of(body), EVENTS[:1], syntax=SYNTAX) == 1
    assert fuzz(mapper_of("e = json.loads(line)\n" + body, "line"), EVENTS[:1]) == 1


@pytest.mark.parametrize("error", ["json.JSONDecodeError", "ValueError", "(KeyError, ValueError)"])
def test_loads_on_part_of_a_line(error):
    body = f"""try:
    yield json.loads(line.split('|')[1])['n'], 1
except {error}:
    yield 'bad', 1"""
    lines = [f"[INFO] {{x|{text}|}}" for text in [*EVENTS, '{"n":1', "\ufeff{}", "", '{"n":"']]
    lines += [f'|{{"n":{value}}}' for value in BAD_VALUES[:-2]]
    assert compare(mapper_of(body, "line"), lines, sample="\n".join(lines[:2]).encode()) == []


def test_each_call_of_loads_gets_the_types_that_suit_it():
    body = "key, n, more = line.split('\\t')\nyield json.loads(key), json.loads(n)"
    mapper, line = mapper_of(body + "\nyield json.loads(more)['k'], 1", "line"), '"a"\t2\t{"k":"b"}'
    assert compare(mapper, [line], sample=line.encode()) == []
    kernel = Compiled(mapper, True, sample=line.encode()).kernel
    assert (*types_of(kernel), kernel.refusals) == ((str,), (int,), [])


def test_loads_with_options_is_interpreted():
    assert reason(mapper_of("yield json.loads(line, parse_float=str)['n'], 1", "line"))


def a_string(rng):
    size, odd = rng.choice((0, 1, 2, 7, 9, 30, 70)), rng.choice((0, 0, 3))
    characters = 'ab "\\/\n\b\0\x7fé\u07ff\u0800\uffff😀\U0010ffff'
    return "".join(rng.choices(characters, [9] * 3 + [odd] * (len(characters) - 3), k=size))


def a_value(rng, depth):
    kind = rng.randrange(8 if depth else 5)
    if kind >= 6:
        return {a_string(rng): a_value(rng, depth - 1) for _ in range(rng.randint(0, 4))}
    if kind == 5:
        return [a_value(rng, depth - 1) for _ in range(rng.randint(0, 4))]
    number = rng.uniform(-1, 1) * 10.0 ** rng.randint(-20, 20)
    whole = rng.getrandbits(rng.randint(1, 62)) - 9
    return [a_string(rng), whole, number, round(number, 2), rng.choice((True, False, None))][kind]


def a_text(rng, depth, pieces):
    value = a_value(rng, depth) if rng.random() < 0.2 else {"a": a_value(rng, depth), "b": 1}
    separators = rng.choice(((",", ":"), (", ", ": "), ("\t,  ", " :")))
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=separators)
    return mutated(rng, text, pieces) if rng.random() < 0.75 else text


EVERYTHING = """
def describe(value):
    if isinstance(value, (dict, list)):
        return str(isinstance(value, dict)) + str(len(value))
    return value if isinstance(value, str) else repr(value)

def mapper(e):
    if isinstance(e, dict):
        for key in e:
            yield key, 0
        e = e.get("a", 0)
    yield describe(e), 1
    if isinstance(e, dict):
        for key, value in e.items():
            yield key, describe(value)
    elif isinstance(e, list):
        for value in e:
            yield describe(value), 2

def loading(line):
    yield from mapper(json.loads(line))
"""


def every_type():
    plain = ["", 1, 1.5, True, None, {}, []]
    values = [*plain, plain, dict(enumerate(plain))]
    return "\n".join(map(json.dumps, [*values, *({"a": each} for each in values)])).encode()


@pytest.mark.parametrize(("syntax", "lanes"), [(SYNTAX, 16), (None, None)])
def test_fuzz_values(syntax, lanes):
    """As the format, and through `json.loads`."""
    rng = generator("values", lanes)
    records = (a_text(rng, 3, PIECES) for _ in range(80 * ROUNDS))
    mapper = define(EVERYTHING, "mapper" if syntax else "loading", json=json)
    assert fuzz(mapper, records, syntax=syntax, sample=every_type(), lanes=lanes) > 0.7


def test_fuzz_verdicts():
    """Here a text that is taken for invalid shows as plainly as one that is taken for valid."""
    body = """try:
    json.loads(line.replace('<', '\\n').replace('>', '\\r'))
except json.JSONDecodeError:
    yield 'invalid', 1
else:
    yield 'valid', 1"""
    rng, pieces = generator("verdicts"), [*PIECES, "<", ">", "1" * 58, "7" * 639]
    lines = (a_text(rng, 4, pieces) for _ in range(160 * ROUNDS))
    assert fuzz(mapper_of(body, "line"), lines, sample=b"{} []") > 0.8


JOB = """
format = "jsonl"

def mapper(event):
    yield event.get("place"), event["amount"]

def reducer(key, values):
    yield key, {}
"""


@pytest.mark.parametrize(
    ("reducer", "every"), [("sum(values)", 1), ("max(values)", 100), ("repr(list(values))", 100)]
)
def test_types_that_the_sample_lacks_are_learnt(write, reducer, every):
    events = [{"place": f"p{n % 7}", "amount": n} for n in range(60_000)]
    for n in range(3000, len(events), every):
        events[n] = {"amount": n / 4}
    job = mapfold.load(write("job.py", JOB.format(reducer)))
    path = write("in.jsonl", "\n".join(map(json.dumps, events)))
    fast = job.run(path, compile_above=0, workers=2)
    assert repr(list(fast)) == repr(list(job.run(path, compile=False)))
    assert fast.tiers == {0: "compiled"}


def test_bad_records_are_named_by_their_line(write):
    lines = ["" if n % 50 == 0 else '{"place":"a","amount":1,"x":[1]}' for n in range(20_000)]
    lines[7], lines[15_001] = lines[7].replace("[1]", "[1,]"), '{"place":"a"}'
    job = mapfold.load(write("job.py", JOB.format("sum(values)")))
    result = job.run(write("in.jsonl", "\r\n".join(lines)), compile_above=0, skip_bad=2)
    assert [record.line for record in result.bad_records] == [8, 15_002]
    assert list(result) == [("a", 19_598)] == [("a", result.counters["Map output records"])]


def test_explain_needs_no_input(write, cli):
    shown = cli("explain", write("job.py", JOB.format("max(values)"))).stdout
    assert "compiled, yielding None or str, float" in shown
    assert "native" in shown
