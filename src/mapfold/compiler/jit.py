"""LLVM IR to machine code in this process. The only module that touches llvmlite."""

import _thread
import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Protocol, cast

from mapfold.compiler.linking import Unit

#: The GIL stays held, since kernels may ask CPython for help.
_ENTRY = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
#: One function is usually a third of a unit, so more parts would be no quicker.
_MOST_PARTS = 3
#: LLVM has one table of symbols, and every unit uses the same names.
_linking = _thread.allocate_lock()


@cache
def _llvm() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # A sixth of the time to compile, for no gain on processors that reorder instructions anyway.
    for option in ("-enable-misched=false", "-enable-post-misched=false", "-disable-lsr"):
        llvm.set_option("mapfold", option)
    return llvm


@cache
def _features() -> Any:
    try:
        return _llvm().get_host_cpu_features()
    except RuntimeError:  # LLVM cannot ask every system; it then goes by the processor's name.
        return _llvm().FeatureMap()


def load() -> None:
    """Raises ImportError or OSError where llvmlite does not run."""
    _features()


class CodeCache(Protocol):
    """Object code by its IR, shared among `size` processes."""

    @property
    def size(self) -> int: ...

    def map(self, work: Callable[[str], bytes], questions: Sequence[str]) -> list[bytes]: ...


class Code:
    """The functions of one unit.

    Workers mostly need the same unit at the same moment, so each makes a part of it for all.
    """

    def __init__(self, unit: Unit, shared: CodeCache | None) -> None:
        llvm = _llvm()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            llvm.get_host_cpu_name(), _features().flatten(), opt=1, jit=True
        )
        emit, modules = (
            partial(_object_code, machine),
            min(shared.size if shared else 1, _MOST_PARTS),
        )
        parts = (shared.map if shared else map)(emit, unit.parts(modules))
        self._kept = unit.objects
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        for part in parts:
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(part))
        with _linking:
            for name, address in unit.addresses().items():
                llvm.add_symbol(name, address)
            self._engine.finalize_object()

    def entry(self, name: str) -> Callable[[int], int]:
        """Takes the address of the shared state."""
        entry: Any = _ENTRY(self._engine.get_function_address(name))
        entry.code = self  # The machine code is freed with this object.
        return cast(Callable[[int], int], entry)


def _object_code(machine: Any, ir: str) -> bytes:
    module = _llvm().parse_assembly(ir)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    _optimise(_llvm(), machine, module)
    return bytes(machine.emit_object(module))


def _optimise(llvm: Any, machine: Any, module: Any) -> None:
    """The lowering has already inlined and folded. More passes cost more than they save."""
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_jump_threading_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, builder)
