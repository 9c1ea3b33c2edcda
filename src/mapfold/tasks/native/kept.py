"""Kernels kept from one of a Python caller's runs to the next, so that a loop lowers each once.

A kernel is found by a digest of all the code and data that went into it. Only one that needs no
guards and did not learn from the input is kept, since nothing else can then have shaped it.
"""

import os
import pickle
import sys
from _locale import LC_ALL, setlocale
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from mapfold.compiler.kernels import Kernel
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path

K = TypeVar("K", bound=Kernel)


def kept(plan: StepPlan, made_from: Callable[[], object], lower: Callable[[], K]) -> K:
    """What `lower` gives, or gave in an earlier run that had the same `made_from`."""
    if plan.kernels is None:
        return lower()
    from mapfold.analysis.own import OwnCode
    from mapfold.analysis.reach import Reach

    decimal = sys.modules.get("decimal")
    ambient = decimal and decimal.getcontext(), setlocale(LC_ALL)
    own = OwnCode(root for code in plan.code for root in code.roots)
    reach = Reach((made_from(), ambient), own)
    path = f"{plan.kernels}/shared-{reach.digest.hex()}"
    if not reach.unseen:
        with suppress(FileNotFoundError), open(path, "rb") as file:
            found: K = pickle.load(file)
            return found
    kernel = lower()
    if kernel.is_portable and not (reach.unseen or kernel.has_learnt):
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError):
            data = pickle.dumps(kernel)
            with open(draft := unique_path(plan.kernels, "shared"), "xb") as file:
                file.write(data)
            os.rename(draft, path)
    return kernel
