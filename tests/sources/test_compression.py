import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import sys
import tarfile
import threading
import zipfile
import zlib
from pathlib import Path

import cramjam
import lz4.block
import lz4.frame
import pytest

from mapfold.model.errors import JobError
from mapfold.sources import compression
from tests.sources.reading import TIERS, UNSPLIT, count_lines, records, splits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def gzip_with_a_name(data):
    stored = io.BytesIO()
    with gzip.GzipFile("some name.txt", "wb", fileobj=stored) as file:
        file.write(data)
    return stored.getvalue()


CODECS = {"gz": gzip_with_a_name, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
CODECS |= {"deflate": zlib.compress, "lz4": lz4.frame.compress}
each_codec = pytest.mark.parametrize(("extension", "compress"), CODECS.items(), ids=CODECS)


@each_codec
@pytest.mark.parametrize("at_once", [1, 3, 11, 1 << 18])
def test_every_member_is_read(write, monkeypatch, extension, compress, at_once):
    monkeypatch.setattr(compression, "_READ", at_once)
    monkeypatch.setattr(compression, "_CHUNK", at_once)
    stored = compress(b"a\n" * 99) + compress(b"") + compress(b"b\nc") + compress(b"d") + b"\0" * 8
    assert records(write(f"in.{extension.upper()}", stored), 5) == ["a"] * 99 + ["b", "cd"]


@each_codec
def test_a_file_cut_anywhere_fails(write, extension, compress):
    first, second = compress(b"a\n"), compress(b"b\n")
    for size in set(range(extension == "lz4", len(first + second))) - {len(first)}:
        with pytest.raises(JobError, match=r"cut off|empty"):
            records(write(f"in.{extension}", (first + second)[:size]))


@each_codec
@pytest.mark.parametrize("members", [0, 1])
def test_other_data_fails(write, extension, compress, members):
    with pytest.raises(JobError, match="damaged"):
        records(write(f"in.{extension}", compress(b"a\n") * members + b"some plain text\n" * 3))


@each_codec
@pytest.mark.parametrize("name", ["000000_0", "in.txt", "in.bz2"])
@pytest.mark.parametrize("format", ["lines", "csv", "jsonl", "json"])
def test_the_first_bytes_tell_the_codec(write, extension, compress, name, format):
    text = b'"n"\n' + b"".join(b"%d\n" % n for n in range(300))
    expected = records(write("plain", text), format=format)
    for size in (UNSPLIT, 20):
        assert records(write(name, compress(text)), size, format=format) == expected


def sized(data):
    return len(data).to_bytes(4) + data


def snappy_block(data):
    return sized(bytes(cramjam.snappy.compress_raw(data)))


def lz4_block(data):
    return sized(lz4.block.compress(data, store_size=False))


FRAMINGS = {
    "hadoop.snappy": lambda a, b: len(a + b).to_bytes(4) + snappy_block(a) + snappy_block(b),
    "hadoop.lz4": lambda a, b: len(a + b).to_bytes(4) + lz4_block(a) + lz4_block(b),
    "framed.snappy": lambda a, b: bytes(cramjam.snappy.compress(a + b)),
    "framed": lambda a, b: bytes(cramjam.snappy.compress(a + b)),
    "java.snappy": lambda a, b: b"\x82SNAPPY\0\0\0\0\1\0\0\0\1" + snappy_block(a + b),
}


@pytest.mark.parametrize("name", FRAMINGS)
def test_framed_blocks(write, name):
    stored = FRAMINGS[name](b"a\n" * 99 + b"b", b"c\n")
    assert records(write(name, stored * 2), 5) == (["a"] * 99 + ["bc"]) * 2
    for size in range(17, len(stored)):
        with pytest.raises(JobError, match="cut off"):
            records(write(name, stored[:size]))
    for damaged in (stored[:-9] + b"\xff" * 9, stored + b"some plain text\n" * 10**6):
        with pytest.raises(JobError, match="damaged"):
            records(write(name, damaged))


@pytest.mark.cluster
@pytest.mark.parametrize("codec", ["Default", "Snappy", "Lz4", "BZip2"])
def test_what_hadoop_writes(hadoop, write, codec):
    """One part is empty, and one line is longer than the codecs' blocks."""
    rng = random.Random(0)
    values = ["x" * 700_000, *(rng.randbytes(20).hex() for _ in range(20_000)), "é"]
    lines = [f"key\t{value}" for value in values]
    # Hadoop leaves it to a site to install the library for LZ4.
    library = next(Path(pytest.importorskip("pyspark").__file__).parent.glob("jars/lz4-java*"))
    command = ["mapred", "streaming", "-fs", "file:///", "-jt", "local"]
    command += ["-D", "mapreduce.output.fileoutputformat.compress=true", "-D"]
    command += [
        f"mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.{codec}Codec"
    ]
    command += ["-input", write("in", "\n".join(lines)), "-output", "out", "-numReduceTasks", "2"]
    env = os.environ | hadoop.env | {"HADOOP_CLASSPATH": str(library)}
    done = subprocess.run([*command, "-mapper", "cat"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(Path("out").glob("part-*.*"))) == 2
    for tier in TIERS.values():
        result = count_lines("out", split_size=100_000, **tier)
        assert dict(result) == dict.fromkeys(lines, 1)
        assert "Hidden inputs skipped" not in result.counters


@pytest.mark.parametrize("window", [21, 27])
def test_zstd_as_hadoop_writes_it(write, window):
    """Its codec needs libhadoop, which Maven's jars lack, so this makes the same calls of libzstd.

    It flushes after each buffer and states no size or checksum. An empty part is an empty frame.
    The windows are those of its default level and of the highest.
    """

    def part(data):
        stream = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: window})
        buffers = (data[at : at + (128 << 10)] for at in range(0, len(data) + 1, 128 << 10))
        return b"".join(stream.compress(b, stream.FLUSH_BLOCK) for b in buffers) + stream.flush()

    rng = random.Random(0)
    lines = ["x" * 700_000, *(rng.randbytes(20).hex() for _ in range(20_000)), "é"]
    stored = part("".join(line + "\n" for line in lines).encode())
    assert zstd.get_frame_info(stored).decompressed_size is None
    write("out/part-00000.zst", stored)
    write("out/part-00001.zst", part(b""))
    write("out/_SUCCESS", "")
    for tier in TIERS.values():
        assert dict(count_lines("out", split_size=100_000, **tier)) == dict.fromkeys(lines, 1)


def test_a_wrong_checksum_fails(write):
    stored = bytearray(gzip.compress(b"abc\n", 0))
    stored[stored.index(b"abc")] = ord("x")
    with pytest.raises(JobError, match="damaged"):
        records(write("in.gz", stored))


def test_reading_ahead_keeps_order_and_errors_and_leaves_no_thread(write):
    rng = random.Random(0)
    lines = [rng.randbytes(50).hex() for _ in range(50_000)]
    stored, threads = gzip.compress("\n".join(lines).encode(), 1), threading.active_count()
    assert records(write("in.gz", stored)) == lines
    abandoned = splits("in.gz")[0].read()
    next(abandoned)
    abandoned.close()
    with pytest.raises(JobError, match="cut off"):
        records(write("in.gz", stored[:-5]))
    assert threading.active_count() == threads


def test_gzip_members_are_counted_and_a_cut_file_fails_the_job(write, cli):
    stored = gzip.compress(b"a\n") + gzip.compress(b"b\n")
    assert cli("run", "wordcount", write("in.gz", stored)).stdout == "a\t1\nb\t1\n"
    failed = cli("run", "wordcount", write("in.gz", stored[:30]), "--skip-bad", 9, status=1)
    assert "in.gz: the gzip data stops short" in failed.stderr


def archive(kind):
    stored = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stored, "w") as file:
            file.writestr("a.txt", "a\n")
    else:
        with tarfile.open(fileobj=stored, mode=kind) as file:
            file.addfile(tarfile.TarInfo("a.txt"))
    return stored.getvalue()


NOT_TEXT = {
    "in.xlsx": (archive("zip"), "a zip archive"),
    "in.tar": (archive("w"), "a tar archive"),
    "in.tgz": (archive("w:gz"), "a tar archive"),
    "twice.gz": (gzip.compress(gzip.compress(b"a\n")), "compressed again"),
    "was-snappy": (FRAMINGS["hadoop.snappy"](b"a\n", b"b\n"), "End its name with .snappy"),
    "in.lzo": (b"\x89LZO\0\r\n\x1a\n", "LZO data"),
    "in.bin": (random.Random(0).randbytes(2000), "a binary file"),
    "marked.txt": ("a b\n".encode("utf-16"), "--encoding utf-16"),
    "unmarked.txt": ("one two\n".encode("utf-16-le"), "--encoding utf-16-le"),
}


@pytest.mark.parametrize("name", NOT_TEXT)
@pytest.mark.parametrize("format", ["lines", "csv", "jsonl"])
def test_what_is_not_text_is_named(write, name, format):
    stored, message = NOT_TEXT[name]
    for size, encoding in ((UNSPLIT, None), (3, "iso8859-1")):
        with pytest.raises(JobError, match=message):
            records(write(name, stored), size, format=format, encoding=encoding)


def test_a_stray_control_character_is_still_text(write):
    assert records(write("in.txt", b"a\0b\x01c\n\x1b[0m\n")) == ["a\0b\x01c", "\x1b[0m"]
