"""From what a user names as output to the sink that writes it."""

from mapfold.model.columns import Columns
from mapfold.model.errors import UsageError
from mapfold.model.settings import GB, MB, Settings
from mapfold.sinks.base import Sink
from mapfold.sinks.encoders import Encoder
from mapfold.sinks.text import TextEncoder
from mapfold.storage import SCHEMES
from mapfold.system.plugins import load, scheme_of

#: name: (columns) -> Encoder
ENCODERS = {
    "csv": "mapfold.sinks.csv:CsvEncoder",
    "tsv": "mapfold.sinks.csv:TsvEncoder",
    "jsonl": "mapfold.sinks.jsonl:JsonLinesEncoder",
    "parquet": "mapfold.sinks.parquet:ParquetEncoder",
    "xlsx": "mapfold.sinks.xlsx:XlsxEncoder",
}
BINARY = ("parquet", "xlsx")
#: An output with one of these extensions is one file, in this format.
EXTENSIONS = {"txt": "text"} | {name: name for name in ENCODERS}
#: scheme: (url, encoder, settings, scratch) -> Sink
FILE_SYSTEMS = dict.fromkeys(SCHEMES, "mapfold.sinks.remote:RemoteSink")
#: scheme: (url, columns, settings) -> Sink
DATABASES = dict.fromkeys(("mongodb", "mongodb+srv"), "mapfold.sinks.mongodb:MongoSink")

_ONE_REMOTE_FILE = "mapfold.sinks.remote_file:RemoteFileSink"
_CODECS = ("gz", "bz2", "xz", "zst")
_MOST_GATHERED = 64 * MB


def file_format(location: str) -> tuple[str, str | None] | None:
    """The format and compression of an output whose name makes it one file. None for a folder."""
    if scheme_of(location) in DATABASES:
        return None
    *rest, last = location.rpartition("/")[2].lower().split(".")
    if last in _CODECS and rest[1:] and EXTENSIONS.get(rest[-1]) not in (None, *BINARY):
        return EXTENSIONS[rest[-1]], last
    return (EXTENSIONS[last], None) if rest and last in EXTENSIONS else None


def for_location(settings: Settings, location: str | None) -> Settings:
    """With the format and compression that the output's name gives."""
    if not (location and (found := file_format(location))):
        return settings
    (format, codec), name = found, location.rpartition("/")[2]
    folder = f"For a folder of parts, write -o {name}/"
    if settings.partition_by:
        raise UsageError(
            f"{name} is one file, and --partition-by makes folders. "
            f"{folder} --output-format {format}"
        )
    # A .txt file may hold any kind of text.
    if format == "text" and settings.output_format not in (None, *BINARY):
        format = settings.output_format or format
    if settings.output_format not in (None, format):
        raise UsageError(f"{name} would be {format}, not {settings.output_format}. {folder}")
    if settings.compress not in (None, codec) and format not in BINARY:
        plain = name.rpartition(".")[0] if codec else name
        raise UsageError(f"to compress one file, name it {plain}.{settings.compress}. {folder}")
    return settings._replace(output_format=format, compress=codec or settings.compress)


def choose_encoder(
    settings: Settings, columns: Columns | None, text: Encoder | None = None
) -> Encoder:
    """`text` is the job's own way to write text, if it has one."""
    if not (by := settings.partition_by):
        return _file_encoder(settings, columns, text)
    from mapfold.sinks.partitions import PartitionedEncoder, other_columns
    from mapfold.system.resources import usable_cores

    if text and (settings.output_format or "text") == "text":
        raise UsageError("this job writes lines of its own; --partition-by needs --output-format")
    inner = _file_encoder(settings, columns and other_columns(columns, by), None)
    # The rest of a worker's share is for the shuffle, and for the copies that encoding makes.
    share = (settings.memory or GB) // (settings.workers or usable_cores()) // 8
    return PartitionedEncoder(inner, columns, by, min(share + 1, _MOST_GATHERED))


def _file_encoder(settings: Settings, columns: Columns | None, text: Encoder | None) -> Encoder:
    name = settings.output_format or "text"
    encoder: Encoder = (text or TextEncoder()) if name == "text" else load(ENCODERS[name])(columns)
    if settings.keep_formulas:
        encoder = encoder.keeping_formulas()
    if settings.compress:
        from mapfold.sinks.compression import CompressedEncoder

        inside = encoder.compressing(settings.compress)
        return inside or CompressedEncoder(encoder, settings.compress)
    return encoder


def open_sink(
    location: str,
    encoder: Encoder,
    columns: Columns | None,
    settings: Settings,
    scratch: str,
) -> Sink:
    scheme, one_file = scheme_of(location), file_format(location)
    sink: Sink
    if scheme in DATABASES:
        sink = load(DATABASES[scheme])(location, columns, settings)
    elif scheme in FILE_SYSTEMS:
        sink = load(_ONE_REMOTE_FILE if one_file else FILE_SYSTEMS[scheme])(
            location, encoder, settings, scratch
        )
    elif scheme in (None, "file"):
        from mapfold.sinks.directory import DirectorySink
        from mapfold.sinks.file import FileSink

        path = location.partition("://")[2] if scheme else location
        sink = (FileSink if one_file else DirectorySink)(path, encoder, settings.overwrite)
    else:
        known = ", ".join(f"{name}://" for name in [*FILE_SYSTEMS, *DATABASES])
        raise UsageError(f"cannot write to {scheme}://. Outputs are paths or {known}")
    return sink
