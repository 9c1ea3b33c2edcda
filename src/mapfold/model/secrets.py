"""Keeping passwords out of messages, logs and history."""

import re
from functools import lru_cache

_MASK = "***"
#: These two match a name in lower case, with `_` between its words.
_SECRET = (
    r"pass(word|wd|phrase)|(access|account|api|private|encryption)_?key"
    r"|(secrets?|credentials?|token|(access|api|auth)_?tokens)(key|value|str(ing)?)?(?![a-z])"
)
#: A name that only describes a secret, or whose tokens are pieces of text.
_HARMLESS = (
    r"_(count|len|length|size|limit|min|max|pattern|regex|sep|separator|delimiter|column|field"
    r"|type|file|path|provider)$|(^|_)(min|max|num|stop|start|end|bos|eos|pad|unk|sep|mask)_token$"
)
#: Up to the last "@", since people paste passwords without escaping them. But a number before a
#: path, a query or the end of a cell is a port, and a later "@" is then part of something else.
_PASSWORD = r"""(://[^\s:/@\[]*:)(?!\d{1,5}(?:[/,"']|\?\w+=))\S*@"""
#: Nothing but its options can hold an "@" after a MongoDB URL's hosts.
_MONGODB_PASSWORD = r"(mongodb(?:\+srv)?://[^\s:/@\[]*:)[^\s?]*@"
#: The parameters by which a signed link grants access.
_SIGNED = r"(?i)signature|\b(sig|key)\b"


@lru_cache(1024)
def is_secret(name: str) -> bool:
    """`db.password` and `apiKey` are. `tokenizer`, `max_tokens` and `password_column` are not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    return bool(re.search(_SECRET, words)) and not re.search(_HARMLESS, words)


def redact(text: str) -> str:
    """`text` without the passwords of any URL in it."""
    if "://" not in text:
        return text
    if "@" in text:
        for pattern in (_PASSWORD, _MONGODB_PASSWORD):
            text = re.sub(pattern, rf"\1{_MASK}@", text)
    return re.sub(r"[?&;,][^\s&]*", _redact_parameter, text) if "=" in text else text


def _redact_parameter(parameter: re.Match[str]) -> str:
    """MongoDB nests names in one, as in `&a=b:c,AWS_SESSION_TOKEN:d`."""
    text = parameter[0]
    for found in re.finditer(r"[?&;,=]([\w.%\[\]-]+)(?=[=:])", text):
        if is_secret(found[1]) or re.search(_SIGNED, found[1]):
            return text[: found.end() + 1] + _MASK
    return text


def redact_property(name: str, value: str) -> str:
    return _MASK if is_secret(name) else redact(value)
