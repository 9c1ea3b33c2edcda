"""Hive's names for the folders of a partitioned table, such as `day=2024-01-31`."""

import re

NULL = "__HIVE_DEFAULT_PARTITION__"
#: In a Parquet file's metadata: JSON that gives the Python class of each partition column.
CLASSES_KEY = "mapfold.partitions"

#: What Hive's FileUtils escapes, with NUL.
_SPECIAL = r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]"""


def folder_name(column: str, text: str | None) -> str:
    """As in Hive, the empty string is null."""
    # A leading dot would hide the folder, and DuckDB reads the word NULL as null.
    name = _escaped(column, also_first=column.startswith("."))
    return f"{name}={_escaped(text, text == NULL or text.upper() == 'NULL') if text else NULL}"


def _escaped(text: str, also_first: bool) -> str:
    special = f"^.|{_SPECIAL}" if also_first else _SPECIAL
    return re.sub(special, lambda found: f"%{ord(found[0]):02X}", text)


def partitions_in(path: str) -> dict[str, str | None]:
    """The columns and values that the folders above a file name."""
    folders = [each.partition("=") for each in path.split("/")[:-1] if "=" in each[1:]]
    if not folders:
        return {}
    from urllib.parse import unquote

    return {unquote(name): None if text == NULL else unquote(text) for name, _, text in folders}
