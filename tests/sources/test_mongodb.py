import json
import socket
import time
import uuid
from datetime import datetime

import bson
import pymongo
import pytest
from bson import Binary, Decimal128, Int64, MaxKey, MinKey, ObjectId
from bson.raw_bson import RawBSONDocument
from pymongo.cursor import RawBatchCursor

from mapfold.model.errors import JobError, TransientError, UsageError
from mapfold.model.settings import Settings
from mapfold.sources import mongodb as source
from mapfold.sources.base import Unreadable
from mapfold.storage.mongodb import parse_address
from tests.sources.reading import parsed, records, splits

pytestmark = pytest.mark.mongodb

COUNT = "def mapper(record): yield 'n', 1\ndef reducer(key, ones): yield key, sum(ones)"
#: In MongoDB's order.
IDS = [None, float("nan"), float("-inf"), 1, Int64(2), 2.5, Decimal128("2.75")]
IDS += [
    Int64(2**60),
    "",
    "a",
    "b",
    {},
    {"a": 1},
    {"a": [1]},
    b"x",
    Binary.from_uuid(uuid.UUID(int=1)),
]
IDS += [ObjectId("0" * 24), ObjectId("f" * 24), False, True, bson.DatetimeMS(-(2**62))]
IDS += [datetime(2020, 1, 1), bson.Timestamp(1, 1)]


def numbers(database, count=300, **options):
    database.create_collection("in", **options)
    database["in"].insert_many({"_id": n, "n": n, "word": f"w{n % 7}"} for n in range(count))


def column(location, size=1 << 40, **settings):
    return [record["n"] for record in records(location, size, **settings)]


def test_ids_of_several_types_in_three_splits(database, cli, write):
    ids = [1, 2, 2.5, "a", "b", ObjectId(), ObjectId()]
    database["in"].insert_many({"_id": each} for each in ids)
    size = splits(database.url("in"))[0].size // 3 + 1
    assert len(splits(database.url("in"), size)) == 3
    done = cli("run", write("job.py", COUNT), database.url("in"), "--split-size", size)
    assert done.stdout == "n\t7\n"


@pytest.mark.parametrize("clustered", [False, True])
def test_a_split_may_begin_at_an_id_of_any_type(database, clustered):
    options = {"clusteredIndex": {"key": {"_id": 1}, "unique": True}} if clustered else {}
    collection = database.create_collection("in", **options)
    collection.insert_many({"_id": IDS[n], "n": n} for n in reversed(range(len(IDS))))
    assert len(splits(database.url("in"), 1)) == len(IDS)
    for size in (1, 100):
        assert column(database.url("in"), size) == list(range(len(IDS)))


@pytest.mark.parametrize("clustered", [False, True])
def test_a_collation_decides_the_order(database, clustered):
    options = {"clusteredIndex": {"key": {"_id": 1}, "unique": True}} if clustered else {}
    database.create_collection("in", collation={"locale": "en", "numericOrdering": True}, **options)
    ids = ["2", "10", "a", "B", "c", "é", "F", "z"]
    database["in"].insert_many({"_id": each, "n": n} for n, each in enumerate(ids))
    assert column(database.url("in"), 1) == list(range(len(ids)))


@pytest.mark.parametrize("end", [MinKey(), MaxKey()], ids=repr)
def test_the_least_and_the_greatest_id(database, end):
    numbers(database, 3)
    database["in"].insert_one({"_id": end, "n": 3})
    assert sorted(column(database.url("in"), 1)) == [0, 1, 2, 3]


def test_a_view(database, cli, write):
    numbers(database, 3)
    database.create_collection("view", viewOn="in", pipeline=[{"$match": {"n": {"$ne": 1}}}])
    done = cli("run", write("job.py", COUNT), database.url("view"), "--split-size", 1)
    assert done.stdout == "n\t2\n"
    assert column(database.url("view"), query={"n": 2}) == [2]


def test_a_time_series(database):
    database.create_collection("in", timeseries={"timeField": "at"})
    database["in"].insert_many({"at": datetime(2020, 1, 9 - n), "n": n} for n in range(8))
    assert column(database.url("in"), 1) == list(range(8))


def test_a_capped_collection_with_dots_and_spaces_in_its_name(database):
    database.create_collection("a.b c", capped=True, size=9999).insert_many([{"n": 0}, {"n": 1}])
    assert column(database.url("a.b%20c"), 1) == [0, 1]


def test_a_missing_collection_is_an_error(database):
    database.create_collection("reviews")
    with pytest.raises(UsageError, match=r"\.review does not exist. Did you mean reviews"):
        splits(database.url("review"))


def test_queries(database):
    numbers(database)
    database["in"].update_one({"_id": 5}, {"$set": {"at": datetime(2024, 2, 1)}})
    url = database.url("in")
    assert column(url, 999, query='{"at": {"$gt": {"$date": "2024-01-31T00:00:00Z"}}}') == [5]
    assert column(url, 999, query={"_id": {"$gte": 100}}) == list(range(100, 300))
    assert column(url, 999, query='{"_id": {"$in": [7, 3]}}') == [3, 7]
    assert column(url, 999, query='{"word": {"$regex": "^W1", "$options": "i"}}') == [
        *range(1, 300, 7)
    ]
    database["in"].create_index([("word", "text")])
    assert column(url, 999, query={"$text": {"$search": "w2"}}) == list(range(2, 300, 7))


@pytest.mark.parametrize(
    "query",
    [
        {"word": {"$regex": "^w[12]", "$nin": ["w1"]}},
        {"word": {"$ne": "w2", "$regex": "^W[12]", "$options": "i"}},
        {"word": {"$not": {"$regex": "^w[1-6]", "$ne": "w3"}}},
        {"$or": [{"word": {"$regex": "1", "$type": "int"}}, {"n": 5}]},
        {"at": {"$near": [3, 0], "$maxDistance": 1.5}},
        {"at": {"$near": [3, 0]}},
        {"geo": {"$nearSphere": {"$geometry": {"type": "Point", "coordinates": [0, 0]}}}},
        {"_id": {"$lt": 9}, "$where": "this.n % 2"},
    ],
    ids=json.dumps,
)
def test_a_query_gives_what_find_gives(database, query):
    numbers(database, 90)
    database["in"].update_many({}, [{"$set": {"at": ["$n", 0], "geo": ["$n", 0]}}])
    database["in"].create_index([("at", "2d")])
    database["in"].create_index([("geo", "2dsphere")])
    found = sorted(each["n"] for each in database["in"].find(query))
    assert found
    assert column(database.url("in"), 999, query=json.dumps(query)) == found


@pytest.mark.parametrize("tier", ["--no-compile", "--compile-above=0"])
def test_conditions_beside_a_regex(database, cli, tier):
    database["in"].insert_many({"name": name} for name in ("acme", "acme-test", "other"))
    query = '{"name": {"$regex": "^acme", "$nin": ["acme-test"]}}'
    flags = ["-D", "field=name", "--query", query, "--split-size=1", tier]
    assert cli("run", "wordcount", database.url("in"), *flags).stdout == "acme\t1\n"


def test_a_regex_in_the_older_spelling_is_still_a_value(database):
    numbers(database, 7)
    query = '{"word": {"$in": [{"$regex": "W1", "$options": "i"}, "w2"]}}'
    assert column(database.url("in"), query=query) == [1, 2]


@pytest.mark.parametrize(
    "query",
    [
        '{"n": {"$gt": 1}, "n": {"$lt": 5}}',
        '{"n": {"$regex": "a", "$options": "I"}}',
        '{"n": {"$binary": {"base64": "", "subType": "00"}, "$ne": 1}}',
        '{"n": {"$undefined": true, "$ne": 1}}',
        '{"n": {"$binary": {}}}',
    ],
)
def test_no_part_of_a_query_is_passed_over(database, query):
    numbers(database, 1)
    with pytest.raises(UsageError, match="the query"):
        splits(database.url("in"), query=query)


def test_a_cursor_is_read_on_past_an_empty_batch(database, monkeypatch):
    def refresh(cursor, real=RawBatchCursor._refresh):
        return real(cursor) if next(turns) % 2 else 0

    numbers(database)
    turns = iter(range(10_000))
    monkeypatch.setattr(source, "_BATCH_SIZE", 1000)
    monkeypatch.setattr(RawBatchCursor, "_refresh", refresh)
    assert column(database.url("in"), 4000) == list(range(300))


@pytest.mark.parametrize("name", ["in", "view"])
@pytest.mark.parametrize("replaced", [False, True])
def test_a_collection_dropped_or_replaced_between_two_tasks(database, name, replaced):
    numbers(database)
    database.create_collection("view", viewOn="in", pipeline=[])
    split = splits(database.url(name), 4000)[-1]
    database["in"].drop()
    if replaced:
        numbers(database)
    with pytest.raises(JobError, match="dropped or replaced"):
        list(split.read())


def test_a_mapper_may_take_the_id_from_its_document(database, cli, write):
    numbers(database, 3)
    job = write("job.py", "def mapper(doc): yield doc.pop('_id'), len(doc)")
    assert cli("run", job, database.url("in")).stdout == "0\t2\n1\t2\n2\t2\n"


def test_a_selective_query_uses_its_own_index(database):
    numbers(database)
    database["in"].create_index("n")
    (split,) = splits(database.url("in"), 1, query={"n": {"$lt": 3}})
    assert not split.ranged


@pytest.mark.parametrize("query", ["{n: 1}", "[1]", "0", '{"_id": {"$oid": "x"}}', '{"$no": 1}'])
def test_a_bad_query(database, query):
    numbers(database, 1)
    with pytest.raises(UsageError, match="the query"):
        splits(database.url("in"), query=query)


def test_only_the_fields_that_are_used_are_sent(database, cli):
    numbers(database, 2)
    database.command("profile", 2)
    assert (
        cli("run", "wordcount", database.url("in"), "-D", "field=word").stdout == "w0\t1\nw1\t1\n"
    )
    find = database["system.profile"].find_one({"command.find": "in", "command.sort._id": 1})
    assert set(find["command"]["projection"]) == {"_id", "word"}


def test_a_field_with_a_dot_in_its_name(database):
    database["in"].insert_one({"a.b": 1})
    opened = source.MongoSource(database.url("in"), Settings(), lambda: frozenset({"a.b"}))
    assert next(parsed(opened.splits(99)[0])).records[0]["a.b"] == 1


def test_longs_are_ints_and_bad_text_spoils_one_document(database):
    bad = RawBSONDocument(bson.encode({"_id": 2, "n": "x"}).replace(b"x", b"\xff"))
    database["in"].insert_many([{"_id": 1, "n": Int64(1)}, bad])
    first, second = records(database.url("in"))
    assert type(first["n"]) is int
    assert isinstance(second, Unreadable)


@pytest.mark.parametrize("failure", [{"closeConnection": True}, {"errorCode": 43}])
def test_a_dropped_cursor_neither_loses_nor_repeats(database, monkeypatch, failure):
    numbers(database)
    monkeypatch.setattr(source, "_BATCH_SIZE", 1000)
    options = database.fail("alwaysOn", failCommands=["getMore"], **failure)
    assert column(database.url("in", options), 4000) == list(range(300))


def test_a_cursor_resumes_among_uuids(database, monkeypatch):
    ids = [Binary.from_uuid(uuid.UUID(int=n)) for n in range(50)]
    database["in"].insert_many({"_id": each} for each in ids)
    monkeypatch.setattr(source, "_BATCH_SIZE", 400)
    options = database.fail("alwaysOn", failCommands=["getMore"], errorCode=43)
    found = records(database.url("in", options + "&uuidRepresentation=standard"), 600)
    assert [each["_id"].int for each in found] == list(range(50))


def test_a_cursor_resumes_after_a_document_that_has_been_deleted(database, monkeypatch):
    numbers(database, 50)
    monkeypatch.setattr(source, "_BATCH_SIZE", 400)
    options = database.fail("alwaysOn", failCommands=["getMore"], errorCode=43)
    seen = []
    for batch in parsed(splits(database.url("in", options))[0]):
        seen += [record["n"] for record in batch.records]
        database["in"].delete_one({"_id": seen[-1]})
    assert seen == list(range(50))


def test_a_view_that_loses_its_cursor_is_read_again(database, cli, write):
    numbers(database, 3000)
    database.create_collection("view", viewOn="in", pipeline=[])
    url = database.url("view", database.fail({"times": 2}, failCommands=["getMore"], errorCode=43))
    with pytest.raises(TransientError):
        records(url)
    assert cli("run", write("job.py", COUNT), url).stdout == "n\t3000\n"


def test_an_unreachable_server_fails_in_seconds_and_is_named(cli):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        host, began = f"127.0.0.1:{taken.getsockname()[1]}", time.monotonic()
        failed = cli("run", "wordcount", f"mongodb://ann:hunter2@{host}/a.b", status=2)
    assert time.monotonic() - began < 20
    assert f"cannot reach MongoDB at {host}" in failed.stderr
    assert "hunter2" not in failed.stderr


@pytest.mark.parametrize(
    "rest",
    [
        *(f"ann:hunter2{mark}x@host/a.b" for mark in "@/?:"),
        "ann:hunter2/a.b",
        "ann:hunter2@host",
        "ann:hunter2@host/a",
        "ann:hunter2@host/a.b?tsl=true",
        "host/a.b?password=hunter2",
    ],
)
def test_a_malformed_url_is_explained_but_not_repeated(rest):
    with pytest.raises(UsageError, match="MongoDB URL") as raised:
        parse_address(f"mongodb://{rest}")
    assert "hunter2" not in str(raised.value)


def test_an_srv_url_reaches_pymongo_whole(monkeypatch):
    monkeypatch.setattr(pymongo, "MongoClient", lambda url, **defaults: (url, defaults))
    address = parse_address("mongodb+srv://u:p%40@c.example/a.b.c?w=majority&appname=x")
    url, defaults = address.client()
    assert (url, address.name) == ("mongodb+srv://u:p%40@c.example/a?w=majority&appname=x", "a.b.c")
    assert "appName" not in defaults


def test_users_with_few_rights(mongodb, tmp_path_factory, cli, write):
    password = "hunter2%40%2F"
    with mongodb.private(tmp_path_factory.mktemp("mongod"), "--auth") as server:
        with pymongo.MongoClient(server) as first:
            first.admin.command("createUser", "root", pwd="root", roles=["root"])
        with pymongo.MongoClient(server, username="root", password="root") as root:
            numbers(root.shop, 50)
            finding = [{"resource": {"db": "shop", "collection": "in"}, "actions": ["find"]}]
            root.shop.command("createRole", "find", privileges=finding, roles=[])
            for role in ("read", "find", "readWrite"):
                root.shop.command("createUser", role, pwd="hunter2@/", roles=[role])

        def url(user, collection="in", password=password):
            return server.replace("://", f"://{user}:{password}@") + f"/shop.{collection}"

        for user in ("read", "find"):
            assert len(found := splits(url(user), 500)) > 1
            assert column(url(user), 500) == list(range(50))
            assert "hunter2" not in repr(found) + found[0].source
        job = write("job.py", COUNT)
        said = [cli("run", job, url("read"), "-o", url("readWrite", "out")).stderr]
        for arguments, status, message in [
            ([url("read", password="hunter2x")], 2, "refused the user name or password"),
            ([url("find", "out")], 2, "not authorized"),
            ([f"{server}/shop.in"], 2, "authentication"),
            ([url("read", "absent")], 2, "does not exist"),
            ([url("read"), "-o", url("read", "new")], 2, "not authorized"),
        ]:
            said.append(cli("run", job, *arguments, status=status).stderr)
            assert message in said[-1]
        said.append(cli("run", "wordcount", url("read"), status=1).stderr)
        assert "hunter2" not in "".join(said)
