"""Keeping passwords out of messages, logs and history."""

import re

_MASK = "***"
_SECRET = (
    r"pass(?:word|wd|phrase)|secret|token|credential|(?:access|api|private|encryption)[._-]?key"
)


def redact(text: str) -> str:
    """`text` without the passwords of any URL in it."""
    if "://" not in text:
        return text
    # Greedy up to the last "@", since people paste passwords without escaping them.
    text = re.sub(r"(://[^\s:/@]*:)\S*@", rf"\1{_MASK}@", text)
    return re.sub(
        rf"(?i)([?&;,][^\s=&]*(?:{_SECRET}|signature|\b(?:sig|key)\b)[^\s=&:]*[=:])[^\s&]*",
        rf"\1{_MASK}",
        text,
    )


def redact_property(name: str, value: str) -> str:
    return _MASK if re.search(_SECRET, name, re.IGNORECASE) else redact(value)
