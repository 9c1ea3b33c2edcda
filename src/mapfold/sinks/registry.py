"""From what a user names as output to the sink that writes it."""

from collections.abc import Sequence

from mapfold.model.errors import UsageError
from mapfold.model.settings import Settings
from mapfold.sinks.base import Sink
from mapfold.sinks.encoders import Encoder
from mapfold.sinks.text import TextEncoder
from mapfold.storage import SCHEMES
from mapfold.system.plugins import load, scheme_of

#: name: (columns) -> Encoder
ENCODERS = {
    "csv": "mapfold.sinks.csv:CsvEncoder",
    "jsonl": "mapfold.sinks.jsonl:JsonLinesEncoder",
    "parquet": "mapfold.sinks.parquet:ParquetEncoder",
}
#: scheme: (url, encoder, settings, scratch) -> Sink
FILE_SYSTEMS = dict.fromkeys(SCHEMES, "mapfold.sinks.remote:RemoteSink")
#: scheme: (url, columns, settings) -> Sink
DATABASES = dict.fromkeys(("mongodb", "mongodb+srv"), "mapfold.sinks.mongodb:MongoSink")


def choose_encoder(
    settings: Settings, columns: Sequence[str] | None, text: Encoder | None = None
) -> Encoder:
    """`text` is the job's own way to write text, if it has one."""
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
    columns: Sequence[str] | None,
    settings: Settings,
    scratch: str,
) -> Sink:
    scheme = scheme_of(location)
    sink: Sink
    if scheme in DATABASES:
        sink = load(DATABASES[scheme])(location, columns, settings)
    elif scheme in FILE_SYSTEMS:
        sink = load(FILE_SYSTEMS[scheme])(location, encoder, settings, scratch)
    elif scheme in (None, "file"):
        from mapfold.sinks.directory import DirectorySink

        path = location.partition("://")[2] if scheme else location
        sink = DirectorySink(path, encoder, settings.overwrite)
    else:
        known = ", ".join(f"{name}://" for name in [*FILE_SYSTEMS, *DATABASES])
        raise UsageError(f"cannot write to {scheme}://. Outputs are folders or {known}")
    return sink
