"""Jobs declared in files of properties."""

import os
from pathlib import Path

import pytest

from mapfold import Text, UsageError
from mapfold.config.conf import Property, read_conf
from mapfold.config.declared import declare
from mapfold.model.settings import OPTIONS

SPRING = """\
fs.default.name=hdfs://localhost:9000
mapred.job.tracker=localhost:9001
input.path=/input/
output.path=/output/
"""
JOB = """
    SUFFIX = open("suffix.txt").read()

    def mapper(line, *, label: str = "", times: int = 1):
        yield label + line + SUFFIX, times
"""


@pytest.fixture
def declared(write):
    def declared(text, name="job.properties", **options):
        return declare(read_conf(write(name, text)), options)

    return declared


def test_a_file_is_the_whole_command(cli, write):
    write("app/job.py", JOB), write("app/far/suffix.txt", "!")
    write("app/data/1", "a\n"), write("app/data/2", "b\n")
    conf = """
        # Paths start from this file's folder.
        job = job.py
        base = data
        input.path = ${base}/2, ${base}/1
        output.path: out-${DAY}
        mapfold.files = far/suffix.txt
        label = ${LABEL:caf\\u00e9-}
        times = 2
    """
    write("app/application.properties", conf)
    cli("run", "--conf", "app/application.properties", env=os.environ | {"DAY": "monday"})
    assert Path("app/out-monday/part-m-00000").read_text() == "café-b!\t2\ncafé-a!\t2\n"


def test_flags_beat_d_which_beats_files_in_order(cli, write):
    write("in", "a a a b b c\n"), write("other", "z\n")
    write("1.properties", "job=wordcount\ninput.path=in\nmapfold.top=9\noutput.path=out")
    write("2.properties", "mapfold.top=3\noutput.path=-")
    files = "--conf", "1.properties", "--conf", "2.properties"
    assert cli("run", *files).stdout == "a\t3\nb\t2\nc\t1\n"
    assert cli("run", "-D", "mapfold.top=2", *files).stdout == "a\t3\nb\t2\n"
    assert cli("run", "--top", 1, "-D", "mapfold.top=2", *files).stdout == "a\t3\n"
    assert cli("run", *files, "other").stdout == "z\t1\n"
    assert cli("run", *files, "votes").stdout == "a\t1\n"
    assert cli("run", *files, "-D", "mapred.input.dir=other").stdout == "z\t1\n"


def test_every_option_has_a_property(declared):
    samples = {"N": "2", "SIZE": "3M", "SECONDS": "5", "JSON": "{}", "SIDE_FILE": "f"}
    named = {"format": "csv", "encoding": "latin-1", "output_format": "csv", "compress": "gz"}
    named |= {"on": "spark", "compile": "false"}
    default = declared("").settings
    for name, option in OPTIONS.items():
        text = named.get(name) or samples.get(option.metavar, "true")
        settings = declared(f"{option.property}={text}").settings
        assert settings == declared("", **{name: text}).settings != default


def test_a_spring_file_resolves_against_the_default_file_system(declared):
    found = declared(SPRING)
    assert found.inputs == ["hdfs://localhost:9000/input/"]
    assert found.output == "hdfs://localhost:9000/output/"
    assert found.settings.on == "local"
    assert found.settings.properties["fs.defaultFS"] == "hdfs://localhost:9000"


def test_the_job_tracker_is_explained(cli, write):
    write("in", "a\n"), write("a.properties", SPRING)
    done = cli("run", "wordcount", "in", "-o", "-", "--conf", "a.properties")
    assert done.stdout == "a\t1\n"
    assert "mapred.job.tracker (localhost:9001) is not used" in done.stderr
    assert "mapfold.on=hadoop" in done.stderr


@pytest.mark.parametrize(
    ("root", "path", "expected"),
    [
        ("hdfs://host/", "logs", "hdfs://host/user/ada/logs"),
        ("host:9000", "/logs", "hdfs://host:9000/logs"),
        ("hdfs://host", "s3://bucket/logs", "s3://bucket/logs"),
        ("hdfs://host", "file:/logs", "/logs"),
        ("file:///", "/logs", "/logs"),
    ],
)
def test_paths_under_a_default_file_system(declared, monkeypatch, root, path, expected):
    monkeypatch.setenv("HADOOP_USER_NAME", "ada")
    assert declared(f"fs.defaultFS={root}\ninput.path={path}").inputs == [expected]


def test_hadoop_xml_and_old_names(declared, monkeypatch):
    monkeypatch.setenv("USER", "ada"), monkeypatch.setenv("LOGNAME", "ada")
    values = {
        "mapred.reduce.tasks": "\n 3\n",
        "mapred.task.timeout": "1500",
        "mapred.output.compress": "true",
        "mapred.output.compression.codec": "org.apache.hadoop.io.compress.BZip2Codec",
        "textinputformat.record.delimiter": "&#10;&#10;",
        "mapred.output.dir": "/tmp/${user.name}-${mapred.reduce.tasks}-${env.UNSET_NAME:-x}",
        "mapred.job.queue.name": "night",
        "mapfold.top": "",
    }
    body = "".join(
        f"<property><name>{name}</name><value>{value}</value><final>true</final></property>"
        for name, value in values.items()
    )
    found = declared(
        f'<?xml version="1.0"?><!-- a --><configuration>{body}</configuration>', "a.xml"
    )
    settings = found.settings
    assert (settings.reducers, settings.timeout, settings.compress) == (3, 1.5, "bz2")
    assert (settings.format, settings.top, found.output) == (Text("\n\n"), None, "/tmp/ada-3-x")
    assert settings.properties["mapreduce.job.queuename"] == "night"


def test_mongo_hadoops_names(declared):
    uri = "mongodb://ada:pw@one,two/shop.orders?replicaSet=a"
    found = declared(
        f'mongo.input.uri={uri}\nmongo.input.query={{"n": {{"$gt": 1}}}}\n'
        "mongo.output.uri=mongodb://one/shop.totals\nfs.defaultFS=hdfs://host\nmongo.input.limit=0"
    )
    assert (found.inputs, found.output) == ([uri], "mongodb://one/shop.totals")
    assert found.settings.query == declared("", query='{"n": {"$gt": 1}}').settings.query
    assert "pw" not in str(found.settings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=${b}\nb=${c}\nc=1", "1"),
        ("a=${b:${c:x:y}}", "x:y"),
        ("a=${b:}", ""),
        ("a=${b:-1}", "-1"),
        ("a=${b:${unknown}}\nb=", ""),
        ("a=${url.${stage}}\nstage=test\nurl.test=here", "here"),
        ("a=1\na=${a},2", "1,2"),
        ("a=${FROM_SHELL}", "${kept}"),
        ("a=${FROM_SHELL}\nFROM_SHELL=file", "file"),
        ("a=$${b} $5 {c}", "${b} $5 {c}"),
        ("\ufeffa = één \\\r\n   two  \r\n", "één two"),
    ],
)
def test_placeholders(declared, monkeypatch, text, expected):
    monkeypatch.setenv("FROM_SHELL", "${kept}")
    assert declared(text).params["a"] == expected


def test_literal_text_survives_expansion():
    for text in ("${a}", "$${a}", "$$${", "a$"):
        assert declare([Property.literal("a", text, "-D")], {}).params == {"a": text}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base=1\na=${bsae}", r"job.properties: a uses \${bsae}.*Did you mean base"),
        ("a=${b}\nb=${a}", "a -> b -> a"),
        ("a=${b", "never closed"),
        ("".join(f"a{n}=${{a{n + 1}}}\n" for n in range(999)), "more than 32 deep"),
        ("a=" + "${" * 999 + "}" * 999, "more than 32 deep"),
        ("a0=xxxx\n" + "".join(f"a{n + 1}={f'${{a{n}}}' * 99}\n" for n in range(9)), "over 1M"),
        ("ouput.path=out", "Did you mean output.path?"),
        ('output.path="out"', "without quotes"),
        ("output.path=", "output.path is empty"),
        ("input.path=a\nmongo.input.uri=mongodb://h/d.c", "sets both"),
        ("mongo.input.limit=5", "does not honour mongo.input.limit"),
        ("mapred.textoutputformat.separator=,", "--output-format csv"),
        ("mapred.task.timeout=soon", "milliseconds"),
        (b"a=1\nb=caf\xe9", "line 2: this is not UTF-8"),
        ("a=\\u12", "cannot read job.properties as settings"),
        ("<configuration/>", "must end in .xml"),
        ("#" * (5 << 20), "over 4M"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file_is_explained(declared, text, message):
    with pytest.raises(UsageError, match=message):
        declared(text)


@pytest.mark.parametrize(
    "text",
    [
        "<configuration>",
        "<beans/>",
        "<configuration><property><value>1</value></property></configuration>",
        '<configuration><include xmlns="http://www.w3.org/2001/XInclude"/></configuration>',
    ],
)
def test_wrong_xml_is_explained(declared, text):
    with pytest.raises(UsageError, match=r"cannot read a\.xml as settings"):
        declared(text, "a.xml")


def test_a_name_that_nothing_reads_is_an_error(cli, write):
    write("in", "a\n"), write("a.properties", "job=votes\ninput.path=in\ncandidate=a")
    assert "Did you mean candidates?" in cli("run", "--conf", "a.properties", status=2).stderr
    assert "cannot read none" in cli("run", "--conf", "none", status=2).stderr


def test_only_an_escaped_blank_ends_a_value(write):
    name = write("a.properties", "space=\\ \nlist=a,\\ \n  b \t\nfolder=c\\\\ \nlast=1")
    found = {each.name: each.value for each in read_conf(name)}
    assert found == {"space": " ", "list": "a,b", "folder": "c\\", "last": "1"}
