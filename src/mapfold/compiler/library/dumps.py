"""`json.dumps`."""

import json
from functools import partial
from typing import Any

from mapfold.compiler.runtime import cpython
from mapfold.compiler.runtime.core.machine import at_compile_time, unsupported
from mapfold.compiler.runtime.core.memory import allocate
from mapfold.compiler.runtime.text.json_writing import WORST_GROWTH, json_room, write_json
from mapfold.compiler.runtime.text.strings import Str


def dumps(
    value: Any,
    /,
    *,
    ensure_ascii: bool = True,
    separators: Any = None,
    sort_keys: bool = False,
    indent: int | None = None,
) -> Any:
    if separators is not None or sort_keys or indent is not None:
        return cpython.call(_configured(ensure_ascii, separators, sort_keys, indent), str, value)
    start = allocate(WORST_GROWTH * json_room(value))
    end = write_json(start, value, "ascii" if ensure_ascii else "unicode")
    return Str(start, end - start, False)


def encode_basestring_ascii(text: Any, /) -> Any:
    if not isinstance(text, str):
        unsupported()
    return dumps(text)


@at_compile_time
def _configured(ensure_ascii: Any, separators: Any, sort_keys: Any, indent: Any) -> Any:
    settings = {"separators": separators, "sort_keys": sort_keys, "indent": indent}
    return partial(json.dumps, ensure_ascii=ensure_ascii, **settings)
