"""From functions to syntax trees and back.

Source text is only a claim about a function: the file may have been edited, or the code rewritten
on import. A tree is handed out only when compiling it gives the function's own bytecode.
"""

import ast
import sys
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

_TREE = "__mapfold_tree__"
_FUTURE_ANNOTATIONS = 0x1000000

_remembered: dict[str, str | bytes] = {}


def remember(filename: str, text: str | bytes) -> None:
    """Register the source that was compiled under this file name."""
    _remembered[filename] = text


def unwrap(target: object) -> tuple[FunctionType, Any] | None:
    """The Python function that calling `target` runs, and its `self` or None."""
    if not isinstance(target, FunctionType | MethodType | type) and callable(target):
        call = next(vars(c)["__call__"] for c in type(target).__mro__ if "__call__" in vars(c))
        return (call, target) if isinstance(call, FunctionType) else None
    if isinstance(target, MethodType) and isinstance(target.__func__, FunctionType):
        return target.__func__, target.__self__
    return (target, None) if isinstance(target, FunctionType) else None


def definition(function: object) -> ast.FunctionDef | None:
    """The function's syntax tree, if it provably matches. Trees are shared: do not change them.

    Decorators and defaults in the tree have already run; their values are on the function.
    """
    if not isinstance(function, FunctionType):
        return None
    # functools.wraps copies attributes to a wrapper that runs other code.
    if _TREE in function.__dict__ and "__wrapped__" not in function.__dict__:
        tree: ast.FunctionDef = function.__dict__[_TREE]
        return tree
    code = function.__code__
    for text in texts(code.co_filename):
        if found := _definition(code, code.co_filename, text):
            return found
    return None


def function_def(
    name: str, args: ast.arguments, body: list[ast.stmt], at: ast.AST
) -> ast.FunctionDef:
    """A plain `def`, placed where `at` is."""
    fields: dict[str, Any] = {"type_params": []} if sys.version_info >= (3, 12) else {}
    node = ast.FunctionDef(name=name, args=args, body=body, decorator_list=[], **fields)
    return ast.copy_location(node, at)


def parameters(*names: str, keywords: tuple[str, ...] = ()) -> ast.arguments:
    """The parameter list `(*names, *, *keywords)`."""
    return ast.arguments(
        posonlyargs=[],
        args=[ast.arg(name) for name in names],
        kwonlyargs=[ast.arg(name) for name in keywords],
        kw_defaults=[None] * len(keywords),
        defaults=[],
    )


def generate(
    tree: ast.FunctionDef, like: FunctionType, constants: Mapping[str, object] | None = None
) -> FunctionType:
    """Build a function from `tree`, with the globals, closure, properties and file of `like`.

    `constants` become further closure variables. The tree, made by `function_def`, now belongs to
    the function; nodes without a position take their parent's.
    """
    cells = dict(zip(like.__code__.co_freevars, like.__closure__ or ()))
    cells.update((name, CellType(value)) for name, value in (constants or {}).items())
    # Compiling inside a function whose parameters are the cells makes them free variables.
    body: list[ast.stmt] = [tree] if tree.name in cells else [ast.Global([tree.name]), tree]
    module = ast.Module([function_def("<closure>", parameters(*cells), body, tree)], [])
    code = _compile(ast.fix_missing_locations(module), like.__code__.co_filename)
    for _ in range(2):
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    closure = tuple(cells[name] for name in code.co_freevars)
    function = FunctionType(code, like.__globals__, tree.name, None, closure)
    keywords = {arg.arg for arg in tree.args.kwonlyargs}
    defaults = {k: v for k, v in (like.__kwdefaults__ or {}).items() if k in keywords}
    function.__kwdefaults__ = defaults or None
    function.__dict__[_TREE] = tree
    return function


def texts(filename: str) -> Iterator[str | bytes]:
    if filename in _remembered:
        yield _remembered[filename]
    # Notebooks keep each cell here, and have imported linecache to do so.
    entry = getattr(sys.modules.get("linecache"), "cache", {}).get(filename, ())
    if len(entry) == 4:
        yield "".join(entry[2])
    try:
        with open(filename, "rb") as file:
            text = file.read()
    except OSError:
        return
    yield text


def _compile(source: str | bytes | ast.Module, filename: str, flags: int = 0) -> Any:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    # The user saw any warnings when the code was first compiled.
    with warnings.catch_warnings(action="ignore"):
        return compile(source, filename, "exec", flags, dont_inherit=True)


def code_objects(code: CodeType) -> list[CodeType]:
    nested = (code_objects(c) for c in code.co_consts if isinstance(c, CodeType))
    return [code, *(inner for group in nested for inner in group)]


@lru_cache(maxsize=32)
def _module(filename: str, text: str | bytes, flags: int) -> tuple[ast.Module, list[CodeType]]:
    # Compiling the text again is quicker than converting the tree back.
    tree = _compile(text, filename, ast.PyCF_ONLY_AST)
    return tree, code_objects(_compile(text, filename, flags))


@lru_cache(maxsize=256)
def _definition(code: CodeType, filename: str, text: str | bytes) -> ast.FunctionDef | None:
    flags = code.co_flags & _FUTURE_ANNOTATIONS
    try:
        module, codes = _module(filename, text, flags)
    except (SyntaxError, ValueError, RecursionError):
        return None
    if code not in codes:
        # Notebooks compile statement by statement, which changes how `module.f()` is called.
        module = ast.Module([s for s in module.body if _spans(s, code.co_firstlineno)], [])
        codes = code_objects(_compile(module, filename, flags))
        if code not in codes:
            return None
    candidates = _candidates(module, code)
    if len(candidates) > 1:
        candidates = _tell_apart(module, code, codes, flags)
    if len(candidates) != 1 or _has_private_names(candidates[0], code):
        return None
    node = candidates[0]
    if isinstance(node, ast.FunctionDef):
        return node
    result = ast.copy_location(ast.Return(node.body), node.body)
    return function_def(code.co_name, node.args, [result], node)


def _first_line(node: Any) -> int:
    return int((getattr(node, "decorator_list", None) or [node])[0].lineno)


def _spans(node: Any, line: int) -> bool:
    return not hasattr(node, "lineno") or _first_line(node) <= line <= node.end_lineno


def _candidates(node: ast.AST, code: CodeType) -> list[ast.FunctionDef | ast.Lambda]:
    found: list[ast.FunctionDef | ast.Lambda] = []
    if (
        isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
    ):
        found.append(node)
    for child in ast.iter_child_nodes(node):
        if _spans(child, code.co_firstlineno):
            found += _candidates(child, code)
    return found


def _tell_apart(
    module: ast.Module, code: CodeType, codes: list[CodeType], flags: int
) -> list[ast.FunctionDef | ast.Lambda]:
    """Pick among lambdas on one line: compile them on lines of their own and see which moved."""
    moved = clone(module)
    for line, node in enumerate(_candidates(moved, code), 1):
        node.lineno, node.end_lineno = line, line + 1
    moved_codes = code_objects(_compile(moved, code.co_filename, flags))
    if len(moved_codes) != len(codes):
        return []
    line = moved_codes[codes.index(code)].co_firstlineno
    return _candidates(module, code)[line - 1 : line]


def _has_private_names(node: ast.AST, code: CodeType) -> bool:
    """Inside a class `__x` means `_Class__x`, which the tree does not show."""
    return "." in code.co_qualname and any(
        name.startswith("__") and not name.endswith("__")
        for child in ast.walk(node)
        for name in [getattr(child, "id", "") or getattr(child, "attr", "")]
    )


def clone(node: Any) -> Any:
    """A deep copy of a tree, or of a list of trees."""
    if isinstance(node, list):
        return [clone(item) for item in node]
    if not isinstance(node, ast.AST) or not node._fields:
        return node
    twin = type(node).__new__(type(node))
    twin.__dict__.update(node.__dict__)
    for field in node._fields:
        value = getattr(node, field, None)
        if isinstance(value, list | ast.AST):
            setattr(twin, field, clone(value))
    return twin
