"""Telling what a file is from its first bytes."""

#: How many of a file's first bytes are looked at.
HEAD = 1024

LZ4_FRAME = b"\x04\x22\x4d\x18"
SNAPPY_FRAME = b"\xff\x06\0\0sNaPpY"
SNAPPY_JAVA = b"\x82SNAPPY\0"
#: Each holds a byte that text does not, or is too long to be chance.
_CODECS = {
    b"\x1f\x8b\x08": "gzip",
    b"x\x9c": "deflate",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",
    LZ4_FRAME: "lz4",
    SNAPPY_FRAME: "snappy",
    SNAPPY_JAVA: "snappy",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
    **{b"BZh%d\x17rE8P\x90" % level: "bzip2" for level in range(1, 10)},  # an empty one
}
_COMPRESSED = tuple(_CODECS)

_UNPACK = "Unpack it, and give the files that it holds"
_UNZIP = "Name an archive *.zip, and unpack one that lies in another; save a sheet as CSV"
_SAVE = "Save the sheet as CSV"
_DECOMPRESS = "which mapfold does not read. Decompress it first"

#: Offset, bytes, what they mark.
_SIGNATURES = [
    (0, b"\x89LZO\0", f"LZO data, {_DECOMPRESS}"),
    (0, b"\x1f\x9d", f"the output of `compress`, {_DECOMPRESS}"),
    (0, b"LZ4Block\x25", f"Spark's own form of lz4, {_DECOMPRESS}"),
    (30, b"[Content_Types].xml", f"an Office file. {_SAVE}"),
    (30, b"mimetypeapplication/vnd.oasis", f"an OpenDocument file. {_SAVE}"),
    (0, b"\xd0\xcf\x11\xe0\xa1\xb1", f"an Office file. {_SAVE}"),
    (0, b"PK\x03\x04", f"a zip archive or a workbook. {_UNZIP}"),
    (257, b"ustar\0", f"a tar archive. {_UNPACK}"),
    (257, b"ustar  \0", f"a tar archive. {_UNPACK}"),
    (0, b"7z\xbc\xaf\x27\x1c", f"a 7z archive. {_UNPACK}"),
    (0, b"Rar!\x1a\x07", f"a rar archive. {_UNPACK}"),
    (0, b"PAR1\x15", "a Parquet file. Read it with --format parquet"),
    (0, b"SQLite format 3\0", "an SQLite database. Export the table as CSV"),
    (0, b"SEQ\x06", "a Hadoop SequenceFile. Convert it with `hadoop fs -text`"),
    (0, b"Obj\x01", "an Avro file"),
    (0, b"%PDF-1.", "a PDF document"),
    (0, b"\x89PNG\r\n", "a PNG image"),
    (0, b"\xff\xd8\xff", "a JPEG image"),
]
_BY_OFFSET = [
    (offset, tuple(mark for at, mark, _ in _SIGNATURES if at == offset))
    for offset in {each[0] for each in _SIGNATURES}
]
#: UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = [
    ((b"\xff\xfe\0\0", b"\0\0\xfe\xff"), "utf-32"),
    ((b"\xff\xfe", b"\xfe\xff"), "utf-16"),
    ((b"\xef\xbb\xbf",), "utf-8"),
]
#: Control characters that text has no use for.
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_SHORTEST_TO_JUDGE = 8


def codec_in(head: bytes) -> str | None:
    """Hadoop's snappy and lz4 files have no signature, and are known by their names alone."""
    if not head.startswith(_COMPRESSED):
        return None
    return next(codec for signature, codec in _CODECS.items() if head.startswith(signature))


def why_not_text(head: bytes, encoding: str) -> str | None:
    """The problem with reading a file that begins with `head` in this encoding, if it is plain."""
    if codec := codec_in(head):
        return f"this is {codec} data that was compressed again. Decompress it once"
    for offset, signatures in _BY_OFFSET:
        if head.startswith(signatures, offset):
            kind = next(kind for at, mark, kind in _SIGNATURES if head.startswith(mark, at))
            return f"this is not text but {kind}"
    marked = next((name for marks, name in _MARKS if head.startswith(marks)), None)
    if marked and not encoding.startswith(marked):
        return f"it starts with the byte-order mark of {marked}. Read it with --encoding {marked}"
    if encoding in ("utf-16", "utf-32") and head and not marked:
        return f"it has no byte-order mark. Name its own encoding, such as --encoding {encoding}-le"
    if encoding.startswith(("utf-16", "utf-32")) or b"\0" not in head:
        return None
    if head.startswith(b"ORC"):
        return "this is not text but an ORC file. Write the table as Parquet"
    if len(head) >= _SHORTEST_TO_JUDGE:
        for order, high, low in (("le", head[1::2], head[::2]), ("be", head[::2], head[1::2])):
            if high.count(0) > 0.9 * len(high) and 0 not in low:
                return f"this looks like UTF-16. Read it with --encoding utf-16-{order}"
    # Two sizes come first. A short file may be valid UTF-8 from there on.
    size, compressed = int.from_bytes(head[:4]), int.from_bytes(head[4:8])
    if head[0] == 0 and size and 0 < compressed <= size + size // 6 + 32:
        return "this looks like Hadoop's Snappy or LZ4. End its name with .snappy or .lz4"
    controls = len(head) - len(head.translate(None, _CONTROLS))
    # The last few bytes may be half of a character.
    invalid = "\ufffd" in head.decode(errors="replace")[:-1]
    if invalid and controls > max(len(head) / 16, _SHORTEST_TO_JUDGE):
        return "this is a binary file, not text. If it is Parquet or BSON, say so with --format"
    return None
