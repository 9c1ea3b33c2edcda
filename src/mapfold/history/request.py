"""What a run was asked to do, as the history keeps it: as text, and without secrets."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mapfold.history.text import MASK, MAX_PROPERTY, Scrubber, storable, to_json
from mapfold.model.formats import Text
from mapfold.model.secrets import redact, redact_property
from mapfold.model.settings import OPTIONS, Settings
from mapfold.system.plugins import scheme_of

_SEPARATOR = "textinputformat.record.delimiter"


class Request(NamedTuple):
    job_file: str | None
    inputs: Sequence[str]
    output: str | None
    params: Mapping[str, Any]
    settings: Settings

    def scrubber(self) -> Scrubber:
        urls = [*self.inputs, self.output or "", *_chosen(self.settings).values()]
        return Scrubber([*self._properties().items(), *_named(self.settings.arguments)], urls)

    def row(self) -> tuple[str | None, str, str]:
        """The `output`, `inputs` and `request` of its run."""
        words = self.settings.arguments
        request = {
            "job": self.job_file,
            "folder": os.getcwd(),
            "arguments": [
                word.removesuffix(value) + (value and redact_property(name, value))
                for word, (name, value) in zip(words, _named(words))
            ],
            "properties": {name: redact_property(name, v) for name, v in self._properties().items()}
            | {name: redact(value) for name, value in _chosen(self.settings).items()},
        }
        output = self.output and storable(redact(_absolute(self.output)))
        return output, to_json([redact(each) for each in self.inputs]), to_json(request)

    def _properties(self) -> dict[str, str]:
        own = {
            name: _as_text(value) if _is_plain(value) else f"{MASK} a {type(value).__name__}"
            for name, value in self.params.items()
        }
        return {**own, **self.settings.properties}


def _absolute(location: str) -> str:
    scheme = scheme_of(location)
    if scheme not in (None, "file"):
        return location.rstrip("/")
    return os.path.realpath(os.path.expanduser(location[len("file://") if scheme else 0 :]))


def _chosen(settings: Settings) -> dict[str, str]:
    """The options that are not at their defaults, as the properties that would set them."""
    if isinstance(text := settings.format, Text) and text.separator and not text.encoding:
        return _chosen(settings._replace(format=None)) | {_SEPARATOR: text.separator}
    return {
        option.property: _as_text(value)
        for name, option in OPTIONS.items()
        if (value := getattr(settings, name)) != Settings._field_defaults[name]
    }


def _named(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Each word as a flag and its value: `--a=b` and the `b` of `--a b` both give `--a`, `b`."""
    return [
        word.partition("=")[::2] if word.startswith("--") else (before, word)
        for before, word in zip(["", *arguments], arguments)
    ]


def _is_plain(value: Any) -> bool:
    """Whether `-D` can give it back. A Python caller may pass a whole model or table."""
    if type(value) not in (tuple, list) or len(value) >= MAX_PROPERTY:
        return isinstance(value, str | int | float)
    # `-D` divides a list at its commas, and trims the items.
    return all(
        "," not in item and item == item.strip() != ""
        if isinstance(item, str)
        else isinstance(item, int | float)
        for item in value
    )


def _as_text(value: Any) -> str:
    """As it would follow `-D name=`, where it can be written there."""
    if type(value) in (tuple, list):
        value = ",".join(map(str, value))
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= MAX_PROPERTY else text[:MAX_PROPERTY] + MASK
