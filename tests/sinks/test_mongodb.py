import os
import signal
import subprocess
import time
import uuid
from collections import namedtuple
from contextlib import nullcontext
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from bson import Binary, Decimal128, UuidRepresentation
from pymongo.collection import Collection
from pymongo.errors import AutoReconnect

import mapfold
from mapfold.model.columns import parse_columns
from mapfold.model.errors import JobError, MapfoldError, UsageError
from mapfold.model.settings import Settings
from mapfold.sinks.mongodb import MongoSink
from tests.conftest import MAPFOLD

pytestmark = pytest.mark.mongodb

OLD = [{"_id": "old", "value": 1, "note": "kept"}]
Place = namedtuple("Place", "city year")


def save(url, *pieces, columns=None, inputs=(), **settings):
    sink = MongoSink(url, parse_columns(columns), Settings(**settings))
    try:
        target, written = sink.begin(inputs), []
        for pairs in pieces:
            writer = target.open()
            writer.write([key for key, _ in pairs], [value for _, value in pairs])
            written.append(writer.close())
        sink.commit({"part": written}, [])
    finally:
        sink.close()


def held(database, name="out"):
    return list(database[name].find())


@pytest.fixture
def old(database):
    database.out.insert_many(OLD)
    return database.url("out")


def test_word_count_from_one_collection_to_another(database, cli):
    texts = ["hello world", "nice to meet you", "good to see you", "world war 2", "see you again"]
    database["in"].insert_many({"x": text} for text in [*texts, "bye bye"])
    cli("run", "wordcount", database.url("in"), "-D", "field=x", "-o", database.url("out"))
    assert len(held(database)) == 12
    assert {"_id": "you", "value": 3} in held(database)
    assert {"_id": "bye", "value": 2} in held(database)
    assert sorted(database.list_collection_names()) == ["in", "out"]


@pytest.mark.parametrize(
    ("pair", "columns", "document"),
    [
        ((None, None), None, {"_id": None, "value": None}),
        (
            (("a", (1, 2)), (3, 4)),
            None,
            {"_id": {"_1": "a", "_2": {"_1": 1, "_2": 2}}, "value": [3, 4]},
        ),
        ((Place("Oslo", 1), {3, 2}), None, {"_id": {"city": "Oslo", "year": 1}, "value": [2, 3]}),
        (("a", {"n": 1, "_id": "a"}), None, {"_id": "a", "n": 1}),
        (
            (date(2020, 1, 2), Decimal("0.10")),
            None,
            {"_id": datetime(2020, 1, 2), "value": Decimal128("0.10")},
        ),
        (("$a", "$b"), ["word", "text"], {"_id": "$a", "text": "$b"}),
        (((1, 2), (3, 4)), ["a", "b", "c", "d"], {"_id": {"a": 1, "b": 2}, "c": 3, "d": 4}),
    ],
)
def test_documents(database, pair, columns, document):
    save(database.url("out"), [pair], columns=columns)
    assert held(database) == [document]


@pytest.mark.parametrize("mode", ["overwrite", "merge"])
@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        ([[("a", 1), ("a", 2)]], "the key 'a' was yielded twice"),
        ([[("a", 1)], [("b", 1), ("a", 2)]], "the key 'a' was yielded twice"),
        ([[("a", 1), ("b", 2**64)]], "key 'b' cannot be stored in MongoDB: .* 64 bits"),
        ([[("a", 1j)]], "no type for a complex"),
        ([[("a", {1: 2})]], "only string keys"),
        ([[("a", "\ud800")]], "surrogates"),
        ([[("a", Decimal("1" * 40))]], "34 digits"),
        ([[("a", "x" * (17 << 20))]], "the limit is 16M"),
        ([[("a", {"_id": "b"})]], "an _id of its own"),
        ([[([1], 1)]], r"refused the pair with key \[1\]"),
    ],
)
def test_what_cannot_be_stored_leaves_the_old_data_alone(database, old, pieces, message, mode):
    with pytest.raises(JobError, match=message):
        save(old, *pieces, **{mode: True})
    assert (held(database), database.list_collection_names()) == (OLD, ["out"])


def test_indexes_and_options_survive_overwriting(database):
    validator = {"value": {"$gt": 0}}
    out = database.create_collection("out", validator=validator, collation={"locale": "fr"})
    out.create_index([("value", -1)], unique=True, name="mine", collation={"locale": "simple"})
    out.create_index([("note", "text")], collation={"locale": "simple"})
    out.create_index("at", expireAfterSeconds=60, partialFilterExpression={"value": 1})
    before, url = (out.index_information(), out.options()), database.url("out")
    save(url, [("a", 1)], [("b", 2)], overwrite=True)
    assert (out.index_information(), out.options()) == before
    with pytest.raises(JobError, match=r"breaks a unique index.*'value': 5"):
        save(url, [("a", 5), ("b", 5)], overwrite=True)
    with pytest.raises(JobError, match="failed validation"):
        save(url, [("a", -1)], overwrite=True)
    assert held(database) == [{"_id": "a", "value": 1}, {"_id": "b", "value": 2}]


def test_a_clustered_collection_can_be_overwritten(database):
    database.create_collection("out", clusteredIndex={"key": {"_id": 1}, "unique": True})
    save(database.url("out"), [("a", 1)], [("b", 1)], overwrite=True)
    assert (len(held(database)), list(database.out.options())) == (2, ["clusteredIndex"])


def test_merging_keeps_other_fields_and_documents_and_can_be_repeated(database, old):
    database.out.insert_one({"_id": "other"})
    for _ in range(2):
        save(old, [("old", 2)], [("new", {"n": "$note"})], merge=True)
        assert held(database) == [
            {**OLD[0], "value": 2},
            {"_id": "other"},
            {"_id": "new", "n": "$note"},
        ]
    save(database.url("absent"), merge=True)
    assert sorted(database.list_collection_names()) == ["absent", "out"]


@pytest.mark.parametrize("mode", ["overwrite", "merge"])
def test_any_name_and_any_key_is_written_as_it_is(database, mode):
    fields = {"example.com": 3, "$price": 1, "": 2, "in": {"a.b": "$x"}}
    for total in (1, 2):  # The first merge inserts, and the second updates.
        pieces = [[(key, fields | {"n.total": total})] for key in ("a", None, 1)]
        save(database.url("out"), *pieces, **{mode: True})
        found = {each.pop("_id"): each for each in held(database)}
        assert found == dict.fromkeys(("a", None, 1), fields | {"n.total": total})
    with pytest.raises(JobError, match="the key None was yielded twice"):
        save(database.url("out"), [(None, 1)], [(None, 2)], **{mode: True})


def test_a_merge_keeps_an_id_that_is_only_equal(database):
    database.create_collection("out", collation={"locale": "en", "strength": 2})
    database.out.insert_many([{"_id": "Ann"}, {"_id": None, "note": "kept"}])
    save(database.url("out"), [("ann", 1), (None, 2)], merge=True)
    assert held(database) == [{"_id": "Ann", "value": 1}, {"_id": None, "note": "kept", "value": 2}]


@pytest.mark.parametrize("tier", ["--no-compile", "--compile-above=0"])
def test_the_url_says_how_uuids_and_times_are_kept(database, cli, write, tier):
    ids = [Binary.from_uuid(uuid.UUID(int=n), UuidRepresentation.JAVA_LEGACY) for n in range(9)]
    database.out.insert_many({"_id": each, "at": datetime(2024, 1, 1)} for each in ids)
    job = "def mapper(doc): yield doc['_id'], (doc['_id'].int, doc['at'].isoformat())"
    url = database.url("out", "?uuidRepresentation=javaLegacy&tz_aware=true")
    query = f'{{"_id": {{"$ne": {{"$uuid": "{uuid.UUID(int=8)}"}}}}}}'
    flags = ["--merge", "--query", query, "--split-size=100", tier]
    cli("run", write("job.py", job), url, "-o", url, *flags)
    at = datetime(2024, 1, 1, tzinfo=UTC).isoformat()
    assert [(each["_id"], each.get("value")) for each in held(database)] == [
        (each, [n, at] if n < 8 else None) for n, each in enumerate(ids)
    ]


def test_the_longest_name(database, cli, write):
    name = "é" * 100 + "x" * (54 - len(database.name))
    run = ["run", "wordcount", write("in.txt", b"a\n\xff\n"), "--skip-bad=1", "--overwrite", "-o"]
    for _ in range(2):
        cli(*run, database.url(name))
    assert held(database, name) == [{"_id": "a", "value": 1}]
    (bad,) = set(database.list_collection_names()) - {name}
    assert (bad[-5:], len(held(database, bad))) == ("._bad", 1)
    assert "at most 255 bytes" in cli(*run, database.url(name + "x"), status=2).stderr


SHUTTING_DOWN = {"writeConcernError": {"code": 91, "errmsg": "shutting down"}}
PIECES = [("a", 1)], [("b", {"c.d": 2})], [(None, 3)]
NEW = [{"_id": None, "value": 3}, {"_id": "a", "value": 1}, {"_id": "b", "c.d": 2}]


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("mapfold.storage.mongodb._PAUSES", [0] * 4)


@pytest.mark.parametrize("mode", ["overwrite", "merge"])
@pytest.mark.parametrize("failure", [SHUTTING_DOWN, {"errorCode": 91}], ids=["after", "before"])
@pytest.mark.parametrize("command", ["aggregate", "drop", "renameCollection", "listCollections"])
def test_a_commit_outlasts_a_passing_fault(database, old, no_pauses, command, failure, mode):
    options = database.fail({"times": 3}, failCommands=[command], **failure)
    save(old + options + "&heartbeatFrequencyMS=500", *PIECES, **{mode: True})
    assert list(database.out.find().sort("_id")) == NEW + OLD * (mode == "merge")
    assert database.list_collection_names() == ["out"]


def test_a_repeated_commit_still_sees_a_key_that_came_twice(database, old, no_pauses):
    options = database.fail({"times": 1}, failCommands=["aggregate"], errorCode=262)
    with pytest.raises(JobError, match="yielded twice"):
        save(old + options, [("a", 1)], [("a", 2)], overwrite=True)
    assert held(database) == OLD


@pytest.mark.parametrize(
    ("command", "failure", "written"),
    [
        ("renameCollection", SHUTTING_DOWN, True),
        ("renameCollection", {"writeConcernError": {"code": 100, "errmsg": "too few"}}, True),
        ("renameCollection", {"errorCode": 262}, False),
        ("drop", {"errorCode": 8}, True),
    ],
)
def test_the_status_agrees_with_what_is_there(database, old, no_pauses, command, failure, written):
    url = f"{old}?appName={database.name}&heartbeatFrequencyMS=500"
    sink = MongoSink(url, None, Settings(overwrite=True))
    writer = sink.begin([]).open()
    writer.write(["a"], [1])
    database.fail("alwaysOn", failCommands=[command], **failure)
    with nullcontext() if written else pytest.raises(MapfoldError):
        sink.commit({"part": [writer.close()]}, [])
    sink.close()
    assert held(database) == ([{"_id": "a", "value": 1}] if written else OLD)


def test_a_rename_whose_reply_is_lost(database, old, monkeypatch):
    def rename(*arguments, real=Collection.rename, **options):
        real(*arguments, **options)
        raise AutoReconnect("connection closed")

    monkeypatch.setattr(Collection, "rename", rename)
    save(old, [("a", 1)], overwrite=True)
    assert held(database) == [{"_id": "a", "value": 1}]


@pytest.mark.parametrize("tier", ["--no-compile", "--compile-above=0"])
def test_a_write_that_was_not_confirmed_is_tried_again(database, cli, write, tier):
    options = database.fail({"times": 2}, failCommands=["insert"], **SHUTTING_DOWN)
    cli("run", "wordcount", write("in.txt", "a b a"), "-o", database.url("out", options), tier)
    assert held(database) == [{"_id": "a", "value": 2}, {"_id": "b", "value": 1}]
    assert database.list_collection_names() == ["out"]


def test_what_may_not_be_replaced(database, old, cli):
    database.create_collection("view", viewOn="out", pipeline=[])
    database.create_collection("capped", capped=True, size=4096)
    for name in ("view", "capped"):
        with pytest.raises(UsageError, match="not an ordinary collection"):
            save(database.url(name), overwrite=True)
    with pytest.raises(UsageError, match="w=0"):
        save(database.url("new", "?w=0"))
    for source in (old.replace("127.0.0.1", "localhost"), database.url("view")):
        failed = cli("run", "wordcount", source, "-o", old, "--overwrite", status=2)
        assert "is this job's input" in failed.stderr
    assert held(database) == OLD


def test_an_output_that_appears_meanwhile_is_not_replaced(database):
    sink = MongoSink(database.url("out"), None, Settings())
    sink.begin([])
    database.out.insert_many(OLD)
    with pytest.raises(JobError, match="exists"):
        sink.commit({}, [])
    sink.close()
    assert (held(database), database.list_collection_names()) == (OLD, ["out"])


def test_a_run_whose_pieces_a_later_run_dropped_does_not_commit(database):
    sink = MongoSink(database.url("out"), None, Settings(overwrite=True))
    writer = sink.begin([]).open()
    writer.write(["a"], [1])
    save(database.url("out"), [("later", 1)])
    writer.write(["b"], [1])
    with pytest.raises(JobError, match="a later run"):
        sink.commit({"part": [writer.close()]}, [])
    sink.close()
    assert held(database) == [{"_id": "later", "value": 1}]


def test_a_lost_connection_is_retried_without_duplicates(database, cli, write):
    options = database.fail({"times": 2}, failCommands=["insert"], closeConnection=True)
    cli("run", "wordcount", write("in.txt", "a b a"), "-o", database.url("out", options))
    assert held(database) == [{"_id": "a", "value": 2}, {"_id": "b", "value": 1}]
    assert database.list_collection_names() == ["out"]


def test_a_run_killed_while_it_writes_leaves_the_old_collection_whole(database, old, cli, write):
    write("job.py", "import itertools\ndef mapper(line): yield from enumerate(itertools.count())")
    command = [MAPFOLD, "run", "job.py", write("in.txt", "a\n"), "-o", old, "--overwrite"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as running:
        try:
            staged = {"name": {"$ne": "out"}}
            while not any(
                database[n].find_one() for n in database.list_collection_names(filter=staged)
            ):
                assert running.poll() is None
                time.sleep(0.02)
        finally:
            os.killpg(running.pid, signal.SIGKILL)
    assert held(database) == OLD
    time.sleep(0.3)  # The server finishes an insert that it has already been sent.
    cli("run", "wordcount", "in.txt", "-o", old, "--overwrite")
    assert (held(database), database.list_collection_names()) == (
        [{"_id": "a", "value": 1}],
        ["out"],
    )


def test_skipped_records_are_kept_beside_the_output(database, cli, write):
    arguments = ["run", "wordcount", "in.txt", "-o", database.url("out"), "--skip-bad", 1]
    write("in.txt", b"a\n\xff\n")
    cli(*arguments)
    assert [(bad["source"], bad["line"]) for bad in held(database, "out._bad")] == [("in.txt", 2)]
    write("in.txt", b"a\n")
    cli(*arguments, "--overwrite")
    assert database.list_collection_names() == ["out"]


def test_from_python(database):
    job = mapfold.Job(lambda n: [(n % 2, n)], lambda key, ns: [(key, {"sum": sum(ns)})])
    result = job.run(records=range(5), output=database.url("out"))
    assert list(result) == [(0, {"sum": 6}), (1, {"sum": 4})]
    assert held(database) == [{"_id": 0, "sum": 6}, {"_id": 1, "sum": 4}]
