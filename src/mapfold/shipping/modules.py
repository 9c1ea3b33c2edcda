"""Finding the user's own modules that a job needs on another machine."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder

from mapfold.analysis.own import is_installed


def find_modules(sources: Iterable[str | bytes], loaded_from: Iterable[str] = ()) -> dict[str, str]:
    """The paths of the files to ship, by their names relative to a folder on `sys.path`.

    They are what `sources` import anywhere, even inside a function, what those import in turn,
    and whatever has been imported from the folders `loaded_from`. Installed packages are left out.
    """
    folders = set(loaded_from)
    pending = [name for source in sources for name in _imports(source)]
    pending += [
        name
        for name, module in list(sys.modules.items())
        if (spec := getattr(module, "__spec__", None)) and spec.has_location and "." not in name
        if os.path.dirname((spec.submodule_search_locations or [spec.origin])[0]) in folders
    ]
    seen = {"mapfold", "__main__", *sys.stdlib_module_names}
    files: dict[str, str] = {}
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            for relative, path in _files_of(name):
                files[relative] = path
                if path.endswith(".py"):
                    with open(path, "rb") as file:
                        pending += _imports(file.read())
    return files


def _imports(source: str | bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # It would fail in the same way on every machine, if it is ever imported.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _files_of(name: str) -> Iterator[tuple[str, str]]:
    spec = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name)
    if spec is None:
        return
    if spec.submodule_search_locations is None:
        if spec.has_location and spec.origin and not is_installed(spec.origin):
            yield os.path.basename(spec.origin), spec.origin
        return
    for root in spec.submodule_search_locations:
        for folder, children, names in () if is_installed(root + os.sep) else os.walk(root):
            children[:] = [child for child in children if not child.startswith((".", "__pycache"))]
            for each in names:
                # A package's data goes with it. A plain folder may hold anything, input included.
                if each.endswith(".py") or (spec.has_location and not each.startswith(".")):
                    path = os.path.join(folder, each)
                    yield os.path.join(name, os.path.relpath(path, root)), path
