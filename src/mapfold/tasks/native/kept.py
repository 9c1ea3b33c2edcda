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
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from mapfold.compiler.kernels import Kernel
from mapfold.planner.plan import StepPlan
from mapfold.system.folders import unique_path

if TYPE_CHECKING:
    from mapfold.analysis.reach import Reach

K = TypeVar("K", bound=Kernel)


class Shelf(NamedTuple):
    """Where one kernel is kept. `made_from` gives all that goes into it."""

    plan: StepPlan
    made_from: Callable[[], object]

    def reach(self) -> "Reach":
        from mapfold.analysis.own import OwnCode
        from mapfold.analysis.reach import Reach

        decimal = sys.modules.get("decimal")
        ambient = decimal and decimal.getcontext(), setlocale(LC_ALL)
        own = OwnCode(root for code in self.plan.code for root in code.roots)
        return Reach((self.made_from(), ambient), own, skims=True)

    def kernel(self, lower: Callable[[], K], reach: "Reach | None" = None) -> K:
        """What `lower` gives, or gave in an earlier run."""
        if self.plan.kernels is None or (reach := reach or self.reach()).unseen:
            return lower()
        kernel: K | None = self.get(reach.digest.hex())
        if kernel is None:
            kernel = lower()
            if kernel.is_portable and not kernel.has_learnt:
                self.put(reach.digest.hex(), kernel)
        return kernel

    def get(self, name: str) -> Any:
        with suppress(FileNotFoundError), open(f"{self.plan.kernels}/shared-{name}", "rb") as file:
            return pickle.load(file)

    def put(self, name: str, item: object) -> None:
        assert self.plan.kernels
        with suppress(OSError, pickle.PicklingError, AttributeError, TypeError):
            data = pickle.dumps(item)
            with open(draft := unique_path(self.plan.kernels, "shared"), "xb") as file:
                file.write(data)
            os.rename(draft, f"{self.plan.kernels}/shared-{name}")
