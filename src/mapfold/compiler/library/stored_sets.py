"""Sets as values. `runtime/shuffle/compounds.py` has the like.

A set travels as a list of its members, in its order. Each copy that `pickle` makes may have another
order, and an interpreted mapper's set is copied twice: when it is yielded, and through its run.
"""

from typing import Any

from mapfold.compiler.library.sets import Set, set_
from mapfold.compiler.runtime.core.lists import List
from mapfold.compiler.runtime.core.machine import Ptr
from mapfold.compiler.runtime.shuffle import marshalling


def payload(members: Set) -> List:
    return members.in_order()


def read_marshalled(at: Ptr, form: Any) -> Any:
    found = marshalling.read_wrapped(at, form.parts[0])
    return found and (Set(set_(found[0]).keys, True, found[0]), found[1])
