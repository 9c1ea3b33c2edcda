"""Changes to the attributes of a local object, as assignments to its name.

Whether a name holds an instance, and whether that has another name, is known only while lowering.
So both ways are emitted, behind a branch that the lowering decides.
"""

import ast
from collections.abc import Sequence

from mapfold.analysis.scopes import in_scope


def changeable_names(body: Sequence[ast.stmt]) -> set[str]:
    """The locals that may hold an object which the function then changes."""
    stored, made, called = set(), set(), set()
    for node in in_scope(body):
        match node:
            case ast.Attribute(ast.Name(name), _, ast.Store()):
                stored.add(name)
            case ast.Call(ast.Attribute(ast.Name(name))):
                called.add(name)
            case ast.Assign([ast.Name(name)], ast.Call(func)) | ast.AnnAssign(
                ast.Name(name), _, ast.Call(func)
            ):
                # A class is known by its capital, as in `Totals()` or `Entry.parse(line)`.
                words = ast.unparse(func).split(".")[-2:]
                if any(word == "cls" or word.lstrip("_")[:1].isupper() for word in words):
                    made.add(name)
    return stored | (made & called)
