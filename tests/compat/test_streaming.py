"""Streaming's protocol, against values recorded from Hadoop 3.5."""

import shlex
from pathlib import Path

import pytest

from mapfold.compat.streaming import fields
from mapfold.compat.streaming.aggregate import java_double
from mapfold.compat.streaming.commands import words_of


@pytest.fixture
def stream(cli, write):
    def stream(flags, text="b\t2\na\t1\n", status=0):
        write("in.txt", text)
        arguments = ["-input", "in.txt", "-output", "-", *shlex.split(flags)]
        return cli("streaming", *arguments, status=status)

    return stream


def test_a_file_goes_whole_to_one_mapper_unless_a_size_is_given(stream):
    flags, text = "-mapper 'tail -n +2' -reducer 'wc -l' --workers 2", "header\n" + "a\n" * 200_000
    assert stream(flags, text).stdout.split() == ["200000"]
    assert stream(f"{flags} --split-size 200004", text).stdout.split() == ["199999"]


@pytest.mark.parametrize(
    ("key", "hashed", "by_field"),
    [
        ("", 1, 0),
        ("a", 2, 6),
        ("Jaja", 0, 3),
        ("hello", 5, 0),
        ("é", 0, 5),
        ("😀", 2, 0),
        ("MESH DIGITAL LIMITED", 4, 0),
    ],
)
def test_partitions_of_seven(key, hashed, by_field):
    key = fields.as_text(key.encode())
    conf = {"mapreduce.partition.keypartitioner.options": "-k1,1"}
    assert fields.partitioner({}, None).place(key, 7) == hashed
    assert fields.partitioner(conf, "KeyFieldBasedPartitioner").place(key, 7) == by_field


def test_with_no_options_the_partitioner_hashes_a_java_string():
    place = fields.partitioner({}, "KeyFieldBasedPartitioner").place
    assert place(fields.as_text("é".encode()), 1000) == 233


def test_numbers_sort_as_hadoop_reads_them(stream):
    order = ["10", "9", "2.5", "1e3", "x", "-1"]
    done = stream(
        "-mapper cat -D stream.num.map.output.key.fields=2 "
        "-D mapred.output.key.comparator.class=KeyFieldBasedComparator "
        "-D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr'",
        "".join(f"k\t{number}\n" for number in sorted(order)),
    )
    assert done.stdout == "".join(f"k\t{number}\t\n" for number in order)


def test_keys_sort_as_bytes_and_values_keep_their_order(cli, write):
    keys = [key.encode() for key in ["", "10", "9", "B", "b", "é", "～", "😀"]] + [b"\xff"]
    lines = [b"%s\t%d\n" % (key, n) for n in (3, 1, 2) for key in reversed(keys)]
    write("in.txt", b"\xef\xbb\xbf" + b"".join(lines).replace(b"1\n", b"1\r\n"))
    cli("streaming", *shlex.split("-input in.txt -output out -mapper cat -reducer cat"))
    expected = b"".join(b"%s\t%d\n" % (key, n) for key in keys for n in (3, 1, 2))
    assert Path("out/part-00000").read_bytes() == expected


def test_aggregate(stream):
    given = {"LongValueSum": "2 3", "DoubleValueSum": "1 2", "LongValueMax": "9 10"}
    given |= {"StringValueMax": "9 10", "UniqValueCount": "a a b", "ValueHistogram": "a a b"}
    text = "".join(f"{f}:k\t{value}\n" for f, values in given.items() for value in values.split())
    lines = stream("-mapper cat -reducer aggregate", text).stdout.splitlines()
    assert lines == [f"k\t{x}" for x in ["3.0", "10", "5", "9", "2", "2\t1\t2\t2\t1.5\t0.5"]]
    assert "LongValueSum" in stream("-mapper cat -reducer aggregate", "k\t1\n", status=1).stderr


def test_doubles_are_spelled_as_in_java():
    numbers = [1e7, 1234567.0, 1.25e-4, 0.001, -3e21, float("inf")]
    spelled = ["1.0E7", "1234567.0", "1.25E-4", "0.001", "-3.0E21", "Infinity"]
    assert list(map(java_double, numbers)) == spelled


def test_commands_have_quotes_but_no_shell():
    words = words_of("""awk  '{ print $1 | "x" }' "" "it's" a\\b $HOME""", "mapper")
    assert words == ("awk", '{ print $1 | "x" }', "it's", "a\\b", "$HOME")


def test_environment_counters_and_log(cli, write):
    write("in/a.txt", "1\n2\n")
    write("in/b.txt", "3\n")
    write(
        "tools/show.sh",
        'echo "reporter:counter:Files,Seen,1" >&2; echo "reporter:status:busy" >&2\n'
        'echo "reporter:counter:no,amount" >&2; echo "a note" >&2\n'
        'echo "$map_input_file $mapreduce_task_ismap $my_limit $WHO $(cat label) $(wc -l)"\n',
    )
    write("elsewhere/name.txt", "side")
    flags = "-D my.limit=7 -files tools/show.sh,elsewhere/name.txt#label -cmdenv 'WHO=a b'"
    flags += " -input in/{a,b}.txt -output - -mapper show.sh -numReduceTasks 0"
    done = cli("streaming", *shlex.split(flags))
    assert done.stdout.splitlines() == [
        f"file:{Path.cwd()}/in/a.txt true 7 a b side 2\t",
        f"file:{Path.cwd()}/in/b.txt true 7 a b side 1\t",
    ]
    for expected in ("Files: Seen=2", "a note", "GROUP,NAME,AMOUNT", "Map input records=3"):
        assert expected in done.stderr
    assert "busy" not in done.stderr


def test_a_script_saved_on_windows_runs(stream, write):
    write(
        "upper.py", b"\xef\xbb\xbf#!/usr/bin/env python3\r\nprint(open(0).read().upper(), end='')"
    )
    assert stream("-mapper upper.py").stdout == "A\t1\nB\t2\n"


def test_a_failed_attempt_leaves_no_trace(stream, write):
    write(
        "flaky.sh",
        "cat; echo reporter:counter:My,tries,1 >&2\n"
        "case $mapreduce_task_attempt_id in *_0) exit 3;; esac\n",
    )
    done = stream("-mapper flaky.sh -reducer flaky.sh")
    assert done.stdout == "a\t1\nb\t2\n"
    assert "My: tries=2" in done.stderr
    assert "Failed map tasks=1" in done.stderr


def test_exit_status(stream):
    failing = "-mapper \"sh -c 'cat; exit 3'\" -D mapred.map.max.attempts=2"
    done = stream(failing, status=1)
    assert "exited with status 3 while reading in.txt, on the last of 2 tries" in done.stderr
    assert done.stdout == ""
    assert stream(f"{failing} -D stream.non.zero.exit.is.failure=false").stdout == "a\t1\nb\t2\n"


def test_a_silent_program_times_out_and_a_reporting_one_does_not(stream, write):
    limit = "-D mapreduce.task.timeout=700 --attempts 1"
    assert "no progress" in stream(f"{limit} -mapper 'sleep 60'", status=1).stderr
    write(
        "slow.sh", "for n in 1 2 3 4 5 6 7 8 9 0; do sleep 0.1; echo reporter:status: >&2; done\n"
    )
    stream(f"{limit} -mapper slow.sh")


def test_pipes_never_deadlock(stream):
    text = "".join(f"{n % 7}\t{'x' * 50}\n" for n in range(100_000))
    assert len(stream("-mapper 'sed p' -reducer cat", text).stdout) == 2 * len(text)
    assert stream("-mapper cat -reducer 'head -n 1'", text).stdout == text[:53]


def test_a_reducer_with_no_input_writes_nothing(stream):
    assert stream("-mapper cat -reducer 'wc -l' -numReduceTasks 3", "a\n").stdout == "1\t\n"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-mapper cat -lazyOutput", 2, "-lazyOutput is not supported"),
        ("-mapper cat -archives a.zip", 2, "-archives is not supported"),
        ("-mapper cat -io typedbytes", 2, "typedbytes"),
        ("-mapper cat -reduser cat", 2, "Did you mean -reducer?"),
        ("-mapper cat stray", 2, "stray"),
        ("-reducer cat", 2, "-mapper"),
        ("-mapper 'cat | sort'", 2, "without a shell"),
        ("-mapper org.example.Upper", 2, "Java class"),
        ("-mapper cat -inputformat x.NLineInputFormat", 2, "NLineInputFormat"),
        ("-mapper cat -partitioner x.TotalOrderPartitioner", 2, "TotalOrderPartitioner"),
        ("-mapper cat -D stream.map.output=rawbytes", 2, "stream.map.output"),
        ("-mapper cat -D stream.num.map.output.key.fields=two", 2, "whole number"),
        ("-mapper cat -numReduceTasks many", 2, "whole number"),
        ("-mapper cat -file absent.py", 2, "absent.py does not exist"),
        ("-mapper absent.py", 1, "cannot start the mapper absent.py"),
        ("-mapper \"sh -c 'touch $mapreduce_task_output_dir/extra'\"", 1, "wrote extra"),
        ("-mapper 'head -c 9999 /dev/zero' --max-record-size 1K", 1, "longer than 1K"),
    ],
)
def test_refusals(stream, flags, status, message):
    assert message in stream(flags, status=status).stderr


def test_a_compiled_shuffle_places_keys_as_an_interpreted_one(cli, write):
    write("in.txt", "".join(f"é{n * n % 97}\t{n}\n" for n in range(20_000)))
    flags = shlex.split("-input in.txt -mapper cat -reducer cat -numReduceTasks 3 --memory 200K")
    cli("streaming", *flags, "-output", "fast", "--compile-above", "0")
    cli("streaming", *flags, "-output", "slow", "--no-compile")
    for part in ("part-00000", "part-00001", "part-00002"):
        assert Path("fast", part).read_bytes() == Path("slow", part).read_bytes() != b""
