"""From what a user names as input to the source that reads it."""

from collections.abc import Callable, Sequence
from functools import cache

from mapfold.model.formats import Csv, Format, Lookups, Text
from mapfold.model.settings import Settings
from mapfold.sources import local
from mapfold.sources.base import Fields, Source, Split
from mapfold.sources.files import AsStored, File, Files, Splitter, plain_name
from mapfold.sources.listing import Listing
from mapfold.system.plugins import load, scheme_of

#: name: (format, settings) -> Splitter. Those of dicts also take the mapper's lookups.
FORMATS = {
    "lines": "mapfold.sources.text:text_format",
    "csv": "mapfold.sources.csv.splits:csv_format",
    "jsonl": "mapfold.sources.jsonl:jsonl_format",
    "json": "mapfold.sources.json:json_format",
}
#: name, which as an extension implies the format: (fields) -> Splitter. Parquet takes lookups too.
BINARY_FORMATS = {
    "parquet": "mapfold.sources.parquet:parquet_format",
    "bson": "mapfold.sources.bson:bson_format",
}
#: scheme: (url, settings, fields) -> Source
DATABASES = dict.fromkeys(("mongodb", "mongodb+srv"), "mapfold.sources.mongodb:MongoSource")

#: mongodump writes these beside the documents.
_DUMP_NOTES = (".metadata.json", "/prelude.json")


def open_source(
    location: str,
    settings: Settings,
    scratch: str,
    fields: Fields = lambda: None,
    lookups: Callable[[], Lookups] = Lookups,
) -> Source:
    scheme = scheme_of(location)
    if scheme in DATABASES:
        source: Source = load(DATABASES[scheme])(location, settings, fields)
        return source
    listing = _find(location, settings, scratch)
    found: list[File] = listing
    formats = {file.name: _format_of(file, settings.format) for file in found}
    if "bson" in formats.values():
        found = [file for file in found if not plain_name(file).endswith(_DUMP_NOTES)]
    partitions = None
    if set(formats.values()) != {"lines"} and any("=" in file.name for file in found):
        from mapfold.sources.partitions import Partitions

        partitions, fields = Partitions(found, lookups()), cache(fields)
        lookups = partitions.left_to_files
    splitters: dict[str, Splitter] = {
        name: load(BINARY_FORMATS[name])(fields, *[lookups] * (name == "parquet"))
        if name in BINARY_FORMATS
        else load(FORMATS[name])(settings.format or name, settings, *[lookups] * (name != "lines"))
        for name in set(formats.values())
    }

    def split(file: File, size: int) -> Sequence[Split]:
        splits = splitters[format := formats[file.name]](file, size)
        return partitions.added(splits, format, fields()) if partitions else splits

    return Files(found, split, listing, partitions)


def unite_partitions(sources: Sequence[Source]) -> None:
    """Give a partition column one type in all of a run's inputs."""
    if found := [
        each.partitions for each in sources if isinstance(each, Files) and each.partitions
    ]:
        found[0].unite(found[1:])


def _format_of(file: File, given: Format | None) -> str:
    """A job that asks for dicts gets them from a binary format too, which lets it join the two."""
    name = name_of(given or "lines")
    _, dot, extension = plain_name(file).lower().rpartition(".")
    implied = dot and extension in BINARY_FORMATS and (given is None or name != "lines")
    return extension if implied else name


def _find(location: str, settings: Settings, scratch: str) -> Listing:
    scheme, unzip = scheme_of(location), not isinstance(settings.format, AsStored)
    if scheme is None:
        return local.find(location, scratch, unzip)
    if scheme == "file":
        return local.find(location.partition("://")[2], scratch, unzip)
    from mapfold.sources import remote

    return remote.find(location, settings, scratch, unzip)


def name_of(format: Format) -> str:
    return "lines" if isinstance(format, Text) else "csv" if isinstance(format, Csv) else format
