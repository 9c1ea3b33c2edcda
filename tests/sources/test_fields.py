import textwrap

import pytest

from mapfold.analysis.syntax import remember
from mapfold.examples import wordcount
from mapfold.model.steps import Role
from mapfold.planner.fields import lookups_of, used_fields
from mapfold.planner.properties import with_defaults

AROUND = """
FIELD = "constant"
def helper(extra, row): return row["helped"]
def leaks(row): return len(row)
def optional(row, *, name="default"): return row[name]
def forever(row): return forever(row)
def rename():
    global FIELD
    FIELD = "other"
def mapper(r, *, name="property"):
"""


def load(source):
    remember(filename := f"<fields {hash(source)}>", source)
    exec(compile(source, filename, "exec"), names := {})
    return names["mapper"]


def fields_of(body):
    return used_fields(Role(load(AROUND + textwrap.indent(body, "    "))))


@pytest.mark.parametrize(
    ("body", "fields"),
    [
        ("yield 1, 1", ""),
        ("yield r['a']['b'], r.get('c', r['d'])", "a c d"),
        ("if r is not None and 'a' in r: yield r[name], r[FIELD]", "a property constant"),
        ("return [(w, r['n']) for w in r['text'].split()]", "n text"),
        ("yield helper(r['a'], r), f\"{r['b']}\"", "a b helped"),
        ("yield (r['a'] if isinstance(r, dict) else r), 1", "a"),
    ],
)
def test_proven(body, fields):
    assert fields_of(body) == set(fields.split())


@pytest.mark.parametrize(
    "body",
    [
        "yield 1, r",
        "if r: yield 1, 1",
        "other = r\nyield other['a'], 1",
        "yield r.get('a', r), 1",
        "yield from r.items()",
        "yield '{a}'.format(**r), 1",
        "yield r[r['a']], 1",
        "yield r[0], 1",
        "r['a'] = 1",
        "r = r['a']\nyield r['b'], 1",
        "name = 'b'\nyield r[name], 1",
        "return [(r[name], 1) for name in 'ab']",
        "yield (lambda FIELD: r[FIELD])('x'), 1",
        "rename()\nyield r[FIELD], 1",
        "yield leaks(r), 1",
        "yield optional(r, name='b'), 1",
        "yield helper(*[], r, r), 1",
        "yield forever(r), 1",
        "yield locals()['r'], 1",
        "str = dict\nif isinstance(r, str): yield r, 1",
        "match r:\n    case {'a': a}: yield a, 1",
        "def inner(x=r): return x\nyield inner(), 1",
    ],
)
def test_not_proven(body):
    assert fields_of(body) is None


@pytest.mark.parametrize(
    ("body", "names", "exact"),
    [
        ("yield r['a'], r", "a", ""),
        ("if r and 'a' in r: yield r[r['b']], r.pop('c')", "a b c", "a"),
        ("r['a'] = r['a'] + r.get('b')\nyield leaks(r), helper(1, r)", "a b helped", "a"),
        ("r = dict(r)\nyield r['a'], 1", "", ""),
    ],
)
def test_names_are_found_where_the_list_is_incomplete(body, names, exact):
    found = lookups_of(Role(load(AROUND + textwrap.indent(body, "    "))))
    assert found[:3] == (set(names.split()), set(exact.split()), False)


def test_the_record_follows_self():
    source = "class M:\n    def __call__(self, r): yield r['a'], 1\nmapper = M()"
    assert used_fields(Role(load(source))) == {"a"}


def test_word_count():
    assert used_fields(Role(with_defaults(wordcount.mapper, {"field": "x"}))) == {"x"}
