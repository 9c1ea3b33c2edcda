import json
import random
import struct

import pytest

import mapfold
from mapfold.model.errors import JobError
from mapfold.sources import json as arrays
from mapfold.sources.base import RecordTooLong, Unreadable
from tests.sources.reading import each_tier, numbered, records

VALUES = [
    *["NaN", "-Infinity", "1e999", "-0", "-0.0", "1E5", "1e-400", "0.1e1", "5e-324", "null"],
    *[str(n) for n in (2**63, -(2**63) - 1, 2**64, 10**19, 2 * 10**19, 10**40 + 1)],
    *['"\\ud83d"', '"\\ud83d\\ude00"', '"\\ude00\\ud83d"', '"\\u0000\\/é\u2028\x7f"'],
    *['{"a": 1, "b": 2, "a": 3}', " [1, {}]\t", "true", "0." + "1" * 900, "1" * 30 + ".5"],
]
NOT_JSON = ["01", "1.", ".5", "+1", "1 2", "[1,]", "{'a': 1}", '"\t"', '"\\x"', "\f1", "nul", "1\0"]


def test_each_line_is_what_the_standard_library_makes_of_it(write):
    for text in VALUES:
        assert repr(records(write("in", text), format="jsonl")) == repr([json.loads(text)])


def test_random_numbers(write):
    rng = random.Random(0)
    lines = [json.dumps(struct.unpack("d", rng.randbytes(8))[0]) for _ in range(5000)]
    for _ in range(20_000):
        whole = str(rng.randrange(-(10 ** rng.randint(1, 25)), 10 ** rng.randint(1, 25)))
        fraction = rng.choice(["", "." + str(rng.getrandbits(rng.randint(1, 90)))])
        lines.append(whole + fraction + rng.choice(["", f"e{rng.randint(-330, 290)}"]))
    found = records(write("in", "\n".join(lines)), format="jsonl")
    assert list(map(repr, found)) == [repr(json.loads(line)) for line in lines]


@pytest.mark.parametrize("text", [*NOT_JSON, "[" * 100_000, "9" * 5000], ids=lambda t: repr(t[:9]))
def test_a_bad_line_is_named_and_blank_ones_are_skipped(write, text):
    before, (line, bad), after = numbered(write("in", f"1\r\n \t\n{text}\n\n2"), format="jsonl")
    assert (before, line, after) == ((1, 1), 3, (5, 2))
    assert isinstance(bad, Unreadable)
    assert "JSON" in bad.cause


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("// exported", "comments"),
        ('{"a": [1, ]}', "comma"),
        ("{'a': 1}", "repr"),
        ('{"_id": ObjectId("00")}', "mongoexport"),
    ],
)
def test_what_only_looks_like_json_is_named(write, format, text, cause):
    with pytest.raises(JobError, match=cause):
        mapfold.Job(lambda row: [], format=format).run(write("in", text))


def test_an_array_given_as_lines_gets_a_hint(write):
    assert "--format json" in records(write("in", '[{"a": 1},\n{}]'), format="jsonl")[0].cause


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize("fence", ["{}", "```json\n{}\n```", "\n```\r\n{}\r\n``` \r\n"])
@pytest.mark.parametrize(
    "text", ['{"a": 1}\n{"a": "```"}', '[\n{"a": 1},\n{"a": "```"}\n]', '{\n"a": 1}{"a": "```"}']
)
def test_any_layout_in_a_markdown_fence(write, monkeypatch, format, fence, text):
    monkeypatch.setattr(arrays, "BLOCK_SIZE", 2)
    assert records(write("in", fence.format(text)), 5, format=format) == [{"a": 1}, {"a": "```"}]


@pytest.mark.parametrize("block", [1, 2, 7, 1 << 18])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_an_array_is_read_item_by_item(write, monkeypatch, block, ending):
    monkeypatch.setattr(arrays, "BLOCK_SIZE", block)
    text = ("\ufeff\n[\n" + " ,\n".join(VALUES) + "\n]\n").replace("\n", ending)
    expected = list(enumerate(json.loads(text[1:]), 3))
    assert repr(numbered(write("in.json", text), format="json")) == repr(expected)


@pytest.mark.parametrize("block", [1, 2, 7, 1 << 18])
def test_values_one_after_another(write, monkeypatch, block):
    monkeypatch.setattr(arrays, "BLOCK_SIZE", block)
    text = '{\n "a": [1]\n}{"b": 2} 1.5\n\x1a\ufeff[ [3], 4 ][]\n\n"c"null\n[5]\n10\x1a'
    expected = [(1, {"a": [1]}), (3, {"b": 2}), (3, 1.5), (4, [3]), (4, 4), (6, "c"), (6, None)]
    assert numbered(write("in.json", text), format="json") == [*expected, (7, 5), (8, 10)]


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize("indent", [0, 2, "\t"])
@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_indented_objects(write, format, indent, count, encoding):
    rows = [{"n": n, "tags": ["a", "é"]} for n in range(count)]
    text = "\r\n".join(json.dumps(row, indent=indent, ensure_ascii=False) for row in rows)
    found = numbered(
        write("in", text.encode(encoding)), 9, format=format, encoding=encoding[:6].rstrip("-")
    )
    assert found == [(1 + 7 * n, row) for n, row in enumerate(rows)]


def test_a_first_line_that_is_cut_short_is_one_bad_record(write):
    bad, *good = records(write("in", '{\n{"a": 1}\n'), format="jsonl")
    assert (type(bad), good) == (Unreadable, [{"a": 1}])


@each_tier
@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_a_job_over_plain_and_indented_files(write, format, tier):
    write("in/a", '{"n": 1}\n\ufeff{"n": 2}\n\x1a')
    write("in/b", '{\n  "n": 3\n}\n{\n  "n": 4\n}\n')
    job = mapfold.Job(lambda row: [(row["n"], 1)], format=format)
    assert [n for n, _ in job.run("in", split_size=12, **tier)] == [1, 2, 3, 4]


@pytest.mark.parametrize("text", ["", " \n", "[]", " [\n] "])
def test_an_empty_array(write, text):
    assert records(write("in.json", text), format="json") == []


@pytest.mark.parametrize("block", [2, 1 << 18])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{"a": 1},\n{"a": 2}', "line 1: .*Expecting value at column 9"),
        (b'{"a": 1}\n{\n"a":', "line 3: .*cut off"),
        (b"[1]\n[", "line 2: .*cut off"),
        (b"[1,\n", "line 2: .*cut off"),
        (b"[1]]", "line 1: .*column 4"),
        (b"\n2024-1-5\n", "line 2: .*Extra data at column 5"),
        (b"[1,\n2", "line 2: .*cut off"),
        (b"[1,\n2,]", "line 2: .*column 3. JSON allows no comma"),
        (b"[1, 2, 3, 4 5]", "line 1: .*Expecting ',' or ']' at column 13"),
        (b'[\n{"a":\n tru}, 1, 2, 3, 4, 5, 6]', "line 3: .*column 2"),
        (b'[1,\n"\xe9"]', "line 2: .*--encoding"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: repr(each[:12]),
)
def test_a_faulty_array(write, monkeypatch, block, text, message):
    monkeypatch.setattr(arrays, "BLOCK_SIZE", block)
    with pytest.raises(JobError, match=message):
        records(write("in.json", text), format="json")


def test_the_size_limit_is_for_one_item_of_an_array(write):
    name = write("in.json", json.dumps(["x" * 1000] * 1000))
    assert len(records(name, format="json", max_record_size=2000)) == 1000
    with pytest.raises(RecordTooLong):
        records(write(name, json.dumps(["x" * 900_000])), format="json", max_record_size=2000)


def cities(row):
    yield row.get("city"), row.get("n", 0)


@each_tier
@pytest.mark.parametrize(("format", "indent"), [("jsonl", None), ("jsonl", 2), ("json", None)])
class TestFieldsThatGetWouldMiss:
    @pytest.fixture
    def run(self, write, tier, format, indent):
        def run(mapper, *values):
            write("in", "".join(json.dumps(each, indent=indent) + "\n" for each in values))
            return list(mapfold.Job(mapper, format=format).run("in", skip_bad=9, **tier))

        return run

    def test_another_letter_case_is_refused(self, run):
        with pytest.raises(JobError, match="in: this file spells 'city' as 'City'"):
            run(cities, {"city": "Oslo"}, {"City": "Pune", "n": 1})

    def test_a_mapper_may_read_both_spellings(self, run):
        def mapper(row):
            yield row.get("city", row.get("City")), 1

        assert run(mapper, {"city": "Oslo"}, {"City": "Pune"}) == [("Oslo", 1), ("Pune", 1)]

    def test_a_field_may_be_absent_or_stand_beside_its_other_spelling(self, run):
        values = {"city": "Oslo", "City": "x"}, {"trips": [{"city": "Pune"}]}
        assert run(cities, *values) == [("Oslo", 0), (None, 0)]

    def test_an_object_around_the_records_is_refused_unless_it_is_opened(self, run):
        def mapper(reply):
            for row in reply.get("data", []):
                yield from cities(row)

        reply = {"page": 1, "data": [{"city": "Oslo", "n": 2}]}
        with pytest.raises(JobError, match=r"loop over `record\['data'\]`"):
            run(cities, reply)
        assert run(mapper, reply) == [("Oslo", 2)]
