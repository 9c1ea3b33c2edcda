"""What S3's own reference allows a bucket to hold, and a server to answer."""

import base64
import os
import uuid
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest

from mapfold.model.errors import JobError, TransientError, UsageError
from mapfold.model.secrets import redact_property
from mapfold.model.settings import Settings
from mapfold.sources import remote
from mapfold.storage.paths import remote_path
from mapfold.storage.s3_settings import s3_settings
from services.relay import Reply, relay
from tests.sources.reading import records
from tests.storage.test_commit import contents, finish, output, start  # noqa: F401

KEY = base64.b64encode(bytes(range(32))).decode()
TIERS = ["--no-compile", "--compile-above=0"]


class Bucket:
    def __init__(self, s3):
        self.name = f"test-{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client = boto3.Session().client("s3", endpoint_url=s3.url)
        self.client.create_bucket(Bucket=self.name)

    def put(self, objects, **options):
        for key, text in objects.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=text.encode(), **options)

    def keys(self):
        return [each["Key"] for each in self.client.list_objects_v2(Bucket=self.name)["Contents"]]


@pytest.fixture
def bucket(s3, use_env):
    use_env(s3)
    return Bucket(s3)


@pytest.fixture
def server(s3, bucket, monkeypatch):
    with relay(s3.port) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        yield server


@pytest.fixture
def folder(bucket, server):
    return remote_path(bucket.url, {})


def page(truncated):
    text = f"<ListBucketResult><IsTruncated>true</IsTruncated>{truncated}</ListBucketResult>"
    return Reply(200, text.encode())


def sparse_pages(asked):
    """Every listing begins with two empty pages, and goes on with one key to a page."""
    query = parse_qs(urlsplit(asked.path).query)
    if "list-type" not in query:
        return asked.forward()
    (token,) = query.get("continuation-token", [""])
    if token in ("", "x"):
        return page(f"<NextContinuationToken>{token}x</NextContinuationToken>")
    asked.path = asked.path.replace("continuation-token=xx", "").replace("max-keys=1", "")
    if "delimiter" not in query:
        asked.path += "&max-keys=1"
    return asked.forward()


@pytest.mark.parametrize("tier", TIERS)
def test_a_listing_is_read_on_past_empty_pages(bucket, server, cli, tier):
    bucket.put({"in/a": "a b\na\n", "in/sub/b": "b\n"})
    server.answer = sparse_pages
    cli("run", "wordcount", f"{bucket.url}/in", "-o", f"{bucket.url}/out", "--split-size=3", tier)
    assert bucket.keys() == ["in/a", "in/sub/b", "out/_SUCCESS", "out/part-r-00000"]
    assert records(f"{bucket.url}/out") == ["a\t2", "b\t2"]


def test_empty_pages_do_not_cost_the_output_that_a_killed_run_moved_aside(folder, server, start):  # noqa: F811
    finish(*start("old"))
    killed, _ = start("new", overwrite=True)
    (folder / "out").move(killed._stage / "old")
    server.answer = sparse_pages
    with pytest.raises(UsageError, match="already exists"):
        start("next")
    assert contents(folder / "out") == output("old")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (page(""), "cut a listing short"),
        (page("<NextContinuationToken>same</NextContinuationToken>"), "cut a listing short"),
        (Reply(200), "not a listing"),
        (Reply(200, b"<html><body>Please log in</body></html>"), "not a listing"),
    ],
)
def test_a_broken_listing_is_not_an_empty_folder(folder, server, reply, message):
    server.answer = lambda asked: reply if "list-type" in asked.path else asked.forward()
    with pytest.raises(TransientError, match=message):
        (folder / "in").stat()


@pytest.mark.parametrize("effect", [False, True])
def test_the_status_agrees_with_the_output_whichever_request_fails(folder, server, start, effect):  # noqa: F811
    def answer(asked):
        if asked.command in ("PUT", "POST") and next(changes) == failing:
            if effect:
                asked.forward()
            return Reply(500)
        return asked.forward()

    finish(*start("0"))
    kept, outcomes = "0", []
    for failing in range(100):
        sink, parts = start(word := f"{failing}th", overwrite=True)
        changes, server.answer = iter(range(1000)), answer
        try:
            finish(sink, parts)
            kept = word
        except (JobError, TransientError):
            pass
        server.answer = lambda asked: asked.forward()
        assert contents(folder / "out") == output(kept)
        outcomes.append(kept == word)
        if outcomes[-3:] == [True] * 3:
            break
    assert outcomes == sorted(outcomes)
    assert outcomes.count(False) > 10


@pytest.mark.parametrize("tier", TIERS)
def test_an_empty_object_may_mark_a_folder(bucket, cli, tier):
    bucket.put({"mark": "", "mark/a.txt": "a\na\n", "mark/b.gz": "", "mark/b.gz/c": "c\n"})
    done = cli("run", "wordcount", f"{bucket.url}/mark", "--split-size=2", tier)
    assert done.stdout == "a\t2\nc\t1\n"


def test_a_marked_output_folder_is_replaced_whole(bucket, folder, start):  # noqa: F811
    finish(*start("old"))
    bucket.put({"out": "", "out/part-r-00007": "stale"})
    finish(*start("new", overwrite=True))
    assert bucket.keys() == [f"out/{name}" for name in output("new")]


KEYS = ["dbl//a.txt", "dbl/a.txt", "dbl//_SUCCESS", "dbl///deep/b", "dot/./a", "dot/../b", "b"]
KEYS += ["both", "both/inner", "top/c"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("dbl//a.txt", ["dbl//a.txt"]),
        ("dbl/a.txt", ["dbl/a.txt"]),
        ("dbl", ["dbl///deep/b", "dbl//a.txt", "dbl/a.txt"]),
        ("dbl//", ["dbl///deep/b", "dbl//a.txt"]),
        ("dbl//*.txt", ["dbl//a.txt"]),
        ("dot/../b", ["dot/../b"]),
        ("dot/./a", ["dot/./a"]),
        ("top//c", ["top/c"]),
        ("top/c/", ["top/c"]),
        ("both", ["both"]),
        ("both/", ["both/inner"]),
        ("bot?", ["both/inner", "both"]),
    ],
)
def test_keys_are_taken_as_written(bucket, written, read):
    bucket.put({key: key for key in KEYS})
    assert records(f"{bucket.url}/{written}") == read


def test_a_refusal_does_not_lead_to_another_key(bucket):
    bucket.put({"a//t/_delta_log/0.json": "{}", "a//t/part.parquet": "x", "a/t": "other"})
    with pytest.raises(UsageError, match="Delta Lake"):
        records(f"{bucket.url}/a//t")


def test_no_output_passes_over_the_key_that_was_named(bucket, cli, write):
    bucket.put({"a//out/_SUCCESS": ""})
    run = ["run", "wordcount", write("in", "a"), "--overwrite", "-o"]
    assert "a//out exists" in cli(*run, f"{bucket.url}/a//out", status=2).stderr
    cli(*run, f"{bucket.url}/b//out")
    assert records(f"{bucket.url}/b//out") == ["a\t1"]


def test_a_server_that_allows_no_double_slash(bucket, server):
    bucket.put({"a/b": "b"})
    server.answer = lambda asked: Reply(400) if "//" in asked.path else asked.forward()
    assert records(f"{bucket.url}/a//b") == ["b"]


def test_a_policy_that_opens_only_a_prefix_or_only_objects(bucket, server):
    bucket.put({"data/a": "a", "empty": ""})
    server.answer = lambda asked: Reply(403) if asked.path.endswith("/data") else asked.forward()
    assert records(f"{bucket.url}/data") == ["a"]
    server.answer = lambda asked: Reply(403) if "list-type" in asked.path else asked.forward()
    assert (records(f"{bucket.url}/data/a"), records(f"{bucket.url}/empty")) == (["a"], [])


def test_a_server_that_ignores_if_match(bucket, server):
    def answer(asked):
        del asked.headers["If-Match"]
        return asked.forward()

    bucket.put({"in": "old"})
    server.answer = answer
    with remote.find(f"{bucket.url}/in", Settings())[0].open() as file:
        bucket.put({"in": "new"})
        with pytest.raises(JobError, match="replaced"):
            file.read()


@pytest.mark.parametrize("tier", TIERS)
def test_a_public_bucket_needs_no_keys(bucket, cli, tmp_path, tier):
    bucket.put({"open/a": "a\na\n"}, ACL="public-read")
    bucket.put({"closed": "secret"})
    kept = ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED")
    env = {k: v for k, v in os.environ.items() if k in kept or not k.startswith("AWS_")}
    env |= {"HOME": str(tmp_path), "BOTO_CONFIG": os.devnull}
    done = cli("run", "wordcount", f"{bucket.url}/open", "--split-size=2", tier, env=env)
    assert done.stdout == "a\t2\n"
    refused = cli("run", "wordcount", f"{bucket.url}/closed", env=env, status=2)
    assert "not open to the public, and no AWS credentials" in refused.stderr


def test_the_anonymous_provider_signs_nothing(bucket, server):
    bucket.put({"in": "a"}, ACL="public-read")
    server.answer = lambda asked: Reply(403) if asked.headers["Authorization"] else asked.forward()
    provider = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider"
    properties = {"fs.s3a.aws.credentials.provider": provider}
    assert records(f"{bucket.url}/in", properties=properties) == ["a"]


SSE = "x-amz-server-side-encryption"


@pytest.mark.parametrize(
    ("properties", "headers"),
    [
        ({"server-side-encryption-algorithm": "AES256"}, {SSE: "AES256"}),
        (
            {
                "encryption.algorithm": "AES256",
                "bucket.BUCKET.encryption.algorithm": "SSE-KMS",
                "bucket.BUCKET.server-side-encryption.key": "mine",
                "bucket.other.encryption.algorithm": "CSE-KMS",
                "encryption.context": "team = a",
                "acl.default": "BucketOwnerFullControl",
                "create.storage.class": "standard_ia",
            },
            {
                SSE: "aws:kms",
                f"{SSE}-aws-kms-key-id": "mine",
                f"{SSE}-context": base64.b64encode(b'{"team": "a"}').decode(),
                "x-amz-acl": "bucket-owner-full-control",
                "x-amz-storage-class": "STANDARD_IA",
            },
        ),
        (
            {"encryption.algorithm": "SSE-C", "encryption.key": KEY},
            {f"{SSE}-customer-key": KEY},
        ),
    ],
)
def test_every_object_is_written_as_the_properties_ask(bucket, server, cli, properties, headers):
    seen = []
    server.answer = lambda asked: (
        seen.append((asked.command, asked.path, asked.headers)) or asked.forward()
    )
    bucket.put({"in": "a"})
    properties |= {"requester.pays.enabled": "true", "connection.maximum": "5"}
    flags = [f"-Dfs.s3a.{k}={v}".replace("BUCKET", bucket.name) for k, v in properties.items()]
    cli("run", "wordcount", f"{bucket.url}/in", "-o", f"{bucket.url}/out", *flags)
    assert records(f"{bucket.url}/out") == ["a\t1"]
    seen = seen[: max(n for n, each in enumerate(seen) if each[0] == "POST")]
    assert sum(bool(sent["x-amz-copy-source"]) for _, _, sent in seen) == 3
    for method, path, sent in seen:
        assert sent["x-amz-request-payer"] == "requester"
        if method == "PUT" or (KEY in headers.values() and "?" not in path):
            assert {name: sent[name] for name in headers} == headers
        if sent["x-amz-copy-source"] and KEY in headers.values():
            assert sent["x-amz-copy-source-server-side-encryption-customer-key"] == KEY


def test_a_large_object_is_encrypted_too(bucket):
    folder = remote_path(bucket.url, {"fs.s3a.encryption.algorithm": "AES256"})
    (folder / "a").write(bytes(9 << 20))
    (folder / "a").move(folder / "b")
    head = bucket.client.head_object(Bucket=bucket.name, Key="b")
    assert (head["ServerSideEncryption"], head["ETag"][-3:]) == ("AES256", '-2"')


def test_the_endpoint_and_the_proxy(bucket, server, s3):
    def answer(asked):
        seen.append(asked.path)
        asked.path = asked.path.removeprefix(s3.url)
        return asked.forward()

    seen, server.answer = [], answer
    bucket.put({"in": "a"})
    given = {"endpoint": f"127.0.0.1:{s3.port}", "connection.ssl.enabled": "false"}
    given |= {"proxy.host": "127.0.0.1", "proxy.port": str(server.server_port)}
    properties = {f"fs.s3a.bucket.{bucket.name}.{name}": value for name, value in given.items()}
    assert records(f"{bucket.url}/in", properties=properties) == ["a"]
    assert set(seen) == {f"{s3.url}/{bucket.name}/in"}


@pytest.mark.parametrize(
    "properties",
    [
        {"fs.s3a.encryption.algorithm": "CSE-KMS"},
        {"fs.s3a.encryption.algoritm": "SSE-KMS"},
        {"fs.s3a.encryption.key": "hush"},
        {"fs.s3a.encryption.algorithm": "AES256", "fs.s3a.encryption.key": "hush"},
        {"fs.s3a.encryption.algorithm": "SSE-C", "fs.s3a.encryption.key": "hush"},
        {"fs.s3a.bucket.b.assumed.role.arn": "arn:aws:iam::1:role/r"},
        {"fs.s3a.aws.credentials.provider": "com.example.OurOwn"},
        {"fs.s3a.acl.default": "Secret"},
        {"fs.s3a.secret.key": "hush"},
        {"fs.s3.enableServerSideEncryption": "true"},
    ],
)
def test_what_is_not_honoured_is_refused(properties):
    with pytest.raises(UsageError, match=r"fs\.s3") as raised:
        s3_settings("b", properties)
    assert "hush" not in str(raised.value)


def test_an_encryption_key_is_a_secret():
    for name in ("encryption.key", "bucket.b.server-side-encryption.key"):
        assert KEY not in redact_property(f"fs.s3a.{name}", KEY)
