"""LLVM IR, written as text. That is several times quicker than building it from objects."""

import struct
from collections.abc import Sequence
from typing import Any

from mapfold.compiler.linking import Unit
from mapfold.compiler.runtime.core.machine import Ptr, signed
from mapfold.compiler.values import Const, Data, Scalar, Unsupported, Value, type_of
from mapfold.system.memory import PADDING

TYPES: dict[Any, str] = {int: "i64", float: "double", bool: "i1", Ptr: "ptr", None: "void"}


class Block:
    __slots__ = ("lines", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: list[Any] = []


class Phi:
    """Stays open, since a loop's back edges come later."""

    def __init__(self, ref: str, kind: type) -> None:
        self.ref = ref
        self._kind = kind
        self.edges: list[tuple[str, Block]] = []

    def __str__(self) -> str:
        edges = ", ".join([f"[{ref}, %{block.name}]" for ref, block in self.edges])
        return f"{self.ref} = phi {TYPES[self._kind]} {edges}"


class Module:
    def __init__(self, is_trial: bool = False) -> None:
        #: Whether its code will be thrown away.
        self.is_trial = is_trial
        self.functions: list[Function] = []
        #: The functions of CPython's C API that the code calls.
        self.c_functions: set[str] = set()
        self._objects: dict[str, object] = {}
        #: By id. Symbols are numbered, so that two processes make the same IR.
        self._numbers: dict[int, int] = {}
        self._declarations: dict[str, str] = {}
        self._data: dict[bytes, str] = {}

    def declare(self, name: str, result: str, parameters: Sequence[str]) -> None:
        self._declarations[name] = f"declare {result} @{name}({', '.join(parameters)}) nounwind"

    def address(self, owner: object) -> str:
        """Of an object or a Buffer. It goes by a symbol, as LLVM can miscompile `inttoptr`."""
        name = f"mapfold.at{self._numbers.setdefault(id(owner), len(self._numbers))}"
        self._objects[name] = owner
        self._declarations[name] = f"@{name} = external global i8"
        return f"@{name}"

    def data(self, content: bytes) -> str:
        if content not in self._data:
            name = f"data{len(self._data)}"
            kind = f"{{[{PADDING} x i8], [{len(content)} x i8], [{PADDING} x i8]}}"
            padding = f"[{PADDING} x i8] zeroinitializer"
            escaped = "\\" * bool(content) + content.hex("\\")
            body = f'{{{padding}, [{len(content)} x i8] c"{escaped}", {padding}}}'
            self._declarations[name] = f"@{name} = private constant {kind} {body}, align 8"
            self._data[content] = f"getelementptr (i8, ptr @{name}, i64 {PADDING})"
        return self._data[content]

    def unit(self) -> Unit:
        weights = '!0 = !{!"branch_weights", i32 1, i32 2000}'
        preamble = "\n".join([*self._declarations.values(), weights])
        definitions = tuple([(f"declare {each.head}", str(each)) for each in self.functions])
        return Unit(preamble, definitions, tuple(self.c_functions), self._objects)


class Function:
    """Instructions go to the end of `block`. The first parameter is always the shared state."""

    def __init__(self, module: Module, name: str, parameters: Sequence[type] = ()) -> None:
        self.module = module
        self.name = name
        self.result = "i64"
        self.parameters = [Scalar(kind, f"%p{at}") for at, kind in enumerate(parameters)]
        self._count = 0
        self._blocks: list[Block] = []
        self._slots: dict[object, str] = {}
        self._entry = self.new_block()
        self.block = self.new_block()
        #: Conditions that are seldom true.
        self.rare: set[str] = set()
        module.functions.append(self)

    def new_block(self) -> Block:
        self._blocks.append(Block(f"b{len(self._blocks)}"))
        return self._blocks[-1]

    def mark(self) -> tuple[int, Block, int]:
        return len(self._blocks), self.block, len(self.block.lines)

    def roll_back(self, mark: tuple[int, Block, int]) -> None:
        """Drop all that was emitted since `mark`. No earlier code may refer to it."""
        blocks, self.block, lines = mark
        del self._blocks[blocks:], self.block.lines[lines:]

    def ref(self, value: Value) -> str:
        if isinstance(value, Scalar):
            return value.ref
        held = value.value if isinstance(value, Const) else None
        if type(held) is int:
            return str(signed(held))
        if type(held) is bool:
            return "true" if held else "false"
        if type(held) is float:
            return "0x" + struct.pack(">d", held).hex()
        if type(held) is Data:
            return self.module.data(held.content)
        raise Unsupported(f"needs a number, not a {type_of(value).__name__}")

    def typed(self, value: Value) -> str:
        ref = self.ref(value)
        return f"{TYPES[type_of(value)]} {ref}"

    def emit(self, instruction: str) -> str:
        self._count += 1
        self.block.lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def value(self, kind: type, instruction: str) -> Scalar:
        return Scalar(kind, self.emit(instruction))

    def do(self, instruction: str) -> None:
        self.block.lines.append(instruction)

    def call(self, result: str, name: str, *arguments: str) -> str:
        """Call an intrinsic or C function. Each argument is a type, a space and a ref."""
        self.module.declare(name, result, [_type_in(each) for each in arguments])
        instruction = f"call {result} @{name}({', '.join(arguments)})"
        if result == "void":
            self.do(instruction)
            return ""
        return self.emit(instruction)

    def phi(self, kind: type) -> Phi:
        self._count += 1
        phi = Phi(f"%v{self._count}", kind)
        self.block.lines.append(phi)
        return phi

    def slot(self, key: object, kind: str, zeroed: bool = True) -> str:
        """Stack memory, which LLVM turns into registers where it can."""
        if key not in self._slots:
            ref = self._slots[key] = f"%s{len(self._slots)}"
            self._entry.lines.append(f"{ref} = alloca {kind}")
            if zeroed:
                self._entry.lines.append(f"store {kind} zeroinitializer, ptr {ref}")
        return self._slots[key]

    def jump(self, target: Block) -> None:
        self.do(f"br label %{target.name}")

    def branch(self, condition: str, yes: Block, no: Block, rare: bool = False) -> None:
        weights = ", !prof !0" if rare or condition in self.rare else ""
        self.do(f"br i1 {condition}, label %{yes.name}, label %{no.name}{weights}")

    @property
    def head(self) -> str:
        parameters = ", ".join(["ptr noalias %state", *map(self.typed, self.parameters)])
        return f"{self.result} @{self.name}({parameters}) nounwind"

    def __str__(self) -> str:
        lines = [f"define {self.head} {{"]
        for block in self._blocks:
            if block.lines or block is self._entry:
                lines += [f"{block.name}:", *map(str, block.lines)]
            if block is self._entry:
                lines.append("br label %b1")
        return "\n".join([*lines, "}"])


def _type_in(argument: str) -> str:
    return argument[: argument.index(">") + 1] if argument[0] == "<" else argument.partition(" ")[0]
