"""From flags, arguments and properties to Settings."""

from collections.abc import Callable, Mapping
from typing import Any

from mapfold.config.hadoop_names import current_name
from mapfold.model.errors import UsageError, did_you_mean
from mapfold.model.formats import Text
from mapfold.model.settings import OPTIONS, Settings, boolean

#: Other tools' names for our options.
ALIASES = {
    "mapreduce.job.reduces": "reducers",
    "mapreduce.input.fileinputformat.split.maxsize": "split_size",
    "mapreduce.input.linerecordreader.line.maxlength": "max_record_size",
    "mapreduce.map.maxattempts": "attempts",
    "mongo.input.query": "query",
}
_COMPRESS = "mapreduce.output.fileoutputformat.compress"
_CODECS = {"GzipCodec": "gz", "BZip2Codec": "bz2", "ZStandardCodec": "zst"}


def resolve(
    options: Mapping[str, Any], properties: Mapping[str, Any]
) -> tuple[Settings, dict[str, Any]]:
    """The settings, and the job's own properties. `options` beat `properties`."""
    named = {option.property: name for name, option in OPTIONS.items()} | ALIASES
    chosen: dict[str, Any] = {}
    params: dict[str, Any] = {}
    passed_on: dict[str, str] = {}
    for spelling, value in properties.items():
        name = current_name(spelling)
        if name in named:
            chosen[named[name]] = _parse(OPTIONS[named[name]].parse, value, spelling)
        elif name.startswith("mapfold."):
            raise UsageError(f"there is no property {name}.{did_you_mean(name, named)}")
        elif "." in name:
            passed_on[name] = str(value)
        else:
            params[name] = value
    for name, value in options.items():
        if name not in OPTIONS:
            raise UsageError(f"there is no option {name}.{did_you_mean(name, OPTIONS)}")
        if value is not None:
            chosen[name] = _parse(OPTIONS[name].parse, value, OPTIONS[name].flag)
    _translate(passed_on, chosen)
    return Settings(**chosen, properties=passed_on), params


def _translate(hadoop: dict[str, str], chosen: dict[str, Any]) -> None:
    """Honour the Hadoop properties that say what an option says, in other units or words."""
    if milliseconds := hadoop.get(name := "mapreduce.task.timeout"):
        chosen.setdefault("timeout", _parse(_milliseconds, milliseconds, name) / 1000)
    if separator := hadoop.pop("textinputformat.record.delimiter", None):
        chosen.setdefault("format", Text(separator))
    codec = hadoop.pop(f"{_COMPRESS}.codec", "GzipCodec").rpartition(".")[2]
    wanted = _parse(boolean, hadoop.pop(_COMPRESS, False), _COMPRESS)
    if wanted and "compress" not in chosen:
        if codec not in _CODECS:
            raise UsageError(f"{_COMPRESS}.codec must be one of {', '.join(_CODECS)}, not {codec}")
        chosen["compress"] = _CODECS[codec]


def _milliseconds(text: str) -> int:
    if not text.strip().isdecimal():
        raise ValueError("a number of milliseconds")
    return int(text)


def _parse(parse: Callable[[Any], Any], value: Any, spelling: str) -> Any:
    try:
        return parse(value)
    except TypeError:
        raise UsageError(f"{spelling} cannot be {value!r}") from None
    except ValueError as error:
        raise UsageError(f"{spelling} must be {error}, not {value!r}") from None
