import pyarrow as pa
import pyarrow.parquet as pq


def test_says_what_is_compiled_and_folded(cli):
    assert cli("explain", "votes").stdout.splitlines()[:3] == [
        "votes",
        "  mapper   compiled, yielding str, int",
        "  reducer  folded: sum(votes)",
    ]


def test_names_the_lines_in_the_way(cli, write):
    job = """
        import os
        def mapper(line):
            yield os.path.getsize(line), 1
        def reducer(key, values):
            yield key, values[1]
    """
    output = cli("explain", write("sizes.py", job)).stdout
    assert "interpreted: sizes.py:4 " in output
    assert "not folded: sizes.py:6 " in output


def test_follows_types_into_later_steps(cli, write):
    job = """
        import mapfold
        def words(line):
            if not line:
                print("empty")
            yield from ((word, 1) for word in line.split())
        def total(key, values):
            yield key, sum(values)
        job = mapfold.Job(words, total).then(lambda word, n: [(n, len(word) / 2)], total)
    """
    first, second = cli("explain", write("two.py", job)).stdout.split("two, step 2")
    assert "bails out where two.py:5 calls print" in first
    assert "mapper   compiled, yielding int, float" in second


def test_describes_steps_that_yield_dicts_and_dates(cli, write):
    job = """
        import datetime, mapfold
        def sizes(line):
            yield line, {word: len(word) for word in line.split()}
        def days(line, sizes):
            yield datetime.date.fromisoformat(line), sizes["a"]
        job = mapfold.Job(sizes).then(days)
    """
    assert "mapper   compiled, yielding date, int" in cli("explain", write("days.py", job)).stdout


def test_a_sample_shows_bail_outs_and_the_costliest_calls(cli, write):
    job = """
        import ipaddress, time
        def mapper(line):
            address, size = line.split()
            version = ipaddress.ip_address(address).version
            time.sleep(0.0002)
            yield version, 2**62 * int(size) % 7
    """
    data = write("hosts.txt", "10.0.0.1 1\n::1 0\n8.8.8.8 1\n10.0.0.2 4\n" * 50)
    lines = cli("explain", write("hosts.py", job), data).stdout.splitlines()
    assert lines[1] == "  mapper   compiled, yielding int, int"
    assert lines[2].startswith("  sample ") and lines[2].endswith("records bail out (25%)")
    assert lines[3].endswith("a record in CPython: hosts.py:6 calls sleep")
    assert any(line.endswith("hosts.py:5 calls ip_address") for line in lines[4:])


def test_a_mapper_that_writes_is_not_tried_out(cli, write, tmp_path):
    job = f"""
        def mapper(line):
            open({str(tmp_path / "seen")!r}, "a").write(line)
            yield line, 1
    """
    output = cli("explain", write("writer.py", job), write("in.txt", "a\n")).stdout
    assert "interpreted: writer.py:3 " in output and not (tmp_path / "seen").exists()


def test_a_reason_never_names_a_line_of_a_library(cli, write):
    job = """
        import packaging.utils
        def mapper(line):
            yield packaging.utils.parse_wheel_filename(line), 1
    """
    assert "interpreted: wheels.py:4 " in cli("explain", write("wheels.py", job)).stdout


def test_says_when_calls_would_cost_more_than_the_interpreter(cli, write):
    job = """
        from fractions import Fraction
        def mapper(line):
            x = Fraction(line)
            yield 1, (x.real.real.real.real.real.real.real.real.real.real.real.real).numerator
    """
    output = cli("explain", write("parts.py", job), write("in.txt", "1/2\n" * 50)).stdout
    assert "the interpreter is quicker" in output


def test_says_whether_a_cache_would_serve(cli, write):
    assert "cache    keeps each file's" in cli("explain", "wordcount", "--cache", "kept").stdout
    job = write("job.py", "import time\ndef mapper(line):\n    yield line, time.time()\n")
    said = cli("explain", job, "--cache", "kept").stdout
    assert "cache    not cached: job.py:3 reads the clock" in said
    assert "cache" not in cli("explain", job).stdout


def test_two_parquet_inputs_are_each_sampled(cli, write):
    pq.write_table(pa.table({"id": range(50), "name": ["x"] * 50}), "a.parquet")
    pq.write_table(pa.table({"tags": [["t"] * 9] * 70, "id": range(70)}), "b.parquet")
    text = """
        import mapfold
        def read(row):
            yield row["id"], row
        def join(key, rows):
            left, right = [], []
            for row in rows:
                (left if "name" in row else right).append(row)
            yield key, len(left) * len(right)
        job = mapfold.Job({"a": read, "b": read}, join, format="parquet")
    """
    said = cli("explain", write("job.py", text), "a=a.parquet", "b=b.parquet").stdout
    assert "0 of 50 records" in said and "0 of 70 records" in said
    assert "interpreted:" not in said
