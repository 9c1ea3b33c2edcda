"""Tiering: whether a map task gives its next block to the kernel or to the interpreter.

Both give the same answer, so this policy decides only speed. It is told what happened, and never
touches a kernel. Costs are counted in interpreted records.

    NO_KERNEL   None has been asked for yet, or the compiler refused. A block in another syntax
                asks again.
    COMPILED    The kernel gets the next block. It leaves the rest of a block to the interpreter
                once bail-outs have cost half of what interpreting it all would.
    RESTING     After such a block, the next 1, 4, 16 ... 256 are interpreted. One good block
                starts that series again.
    GIVEN_UP    The kernel has become wrong or useless, so the rest of the task is interpreted.

A kernel may have taken its JSON types from too narrow a sample. Once bail-outs and rests have cost
about as much as compiling, it is *recompiled* with the records that bailed out. Each time waits
three times as long as the last.

A call that cannot be compiled bails out at first. Once that has cost a little, or at once if it
leaves no kernel, CPython's work is *profiled*, and recompiling then makes it a foreign call.

A mapper that keeps a header sets state in its first block, and may be constant ever after. So the
first time that such a change is the reason to interpret, the task *restarts* from NO_KERNEL.
"""

from enum import Enum, auto

from mapfold.model.steps import Reason, SetsState

NOT_TEXT = Reason("its records are Python objects")
#: What a bail-out costs: among many others, and alone.
_BATCHED_COST, _SINGLE_COST = 1.5, 30
_COST_OF_COMPILING, _COST_OF_PROFILING = 20_000, 5000
#: Seconds for a block. A kernel would gain little, and shows no sign of life until a block ends.
_TOO_SLOW = 2
_MOST_RECOMPILES = 6
_LONGEST_REST = 256
#: In bytes. Nothing counts the records of a block that the kernel does not see.
_USUAL_RECORD = 100
#: Each chunk of pairs that the kernel's table cannot hold costs a spill.
_MOST_FOREIGN = 8


class State(Enum):
    NO_KERNEL = auto()
    COMPILED = auto()
    RESTING = auto()
    GIVEN_UP = auto()


class Tiering:
    def __init__(self) -> None:
        self.state = State.NO_KERNEL
        #: Chunks of CPython's pairs that the present table could not hold.
        self.foreign = 0
        #: Why the last interpreted block was.
        self.cause: Reason | None = None
        #: The bytes that were compiled, less those that were interpreted.
        self._lead = 0
        self._rest_left, self._next_rest = 0, 1
        #: What bailing out has cost in this block, and with rests since the last compilation.
        self._block_cost = self._waste = 0.0
        #: How long CPython has taken over this block.
        self._seconds = 0.0
        self._recompiles = 0
        self._restarted = False

    @property
    def reason(self) -> Reason | None:
        """Why most of the input was interpreted, if it was."""
        return None if self._lead > 0 else self.cause or NOT_TEXT

    @property
    def is_decided(self) -> bool:
        """Whether `reason` rests on anything yet."""
        return self.cause is not None or self._lead > 0

    @property
    def is_trying(self) -> bool:
        return self.cause is None or self._lead > 0

    @property
    def has_kernel(self) -> bool:
        return self.state in (State.COMPILED, State.RESTING)

    @property
    def profiles(self) -> bool:
        if self.state is State.NO_KERNEL:
            will_restart = isinstance(self.cause, SetsState) and not self._restarted
            return bool(self.cause and self.cause.file) and not will_restart
        waste = self._waste + self._block_cost
        return self.has_kernel and (self.state is State.RESTING or waste > _COST_OF_PROFILING)

    @property
    def overwhelmed(self) -> bool:
        return self.foreign > _MOST_FOREIGN

    def compiled(self) -> None:
        self.state, self._next_rest = State.COMPILED, 1

    def refused(self, reason: Reason) -> None:
        self.state, self.cause = State.NO_KERNEL, reason

    def give_up(self, reason: Reason) -> None:
        self.state, self.cause = State.GIVEN_UP, reason

    # Asked before each block, in this order

    def recompiles(self) -> bool:
        due = self.overwhelmed or self._waste > _COST_OF_COMPILING * 3**self._recompiles
        if self.state is State.NO_KERNEL:
            due |= not self._recompiles
        due &= self._seconds < _TOO_SLOW
        if not due or self.state is State.GIVEN_UP or self._recompiles == _MOST_RECOMPILES:
            return False
        self._recompiles += 1
        self._waste = 0.0
        return True

    def restarts(self) -> bool:
        if self._restarted or not isinstance(self.cause, SetsState):
            return False
        self.state, self.cause, self._restarted = State.NO_KERNEL, None, True
        return True

    def tries_kernel(self, size: int) -> bool:
        """The block counts as interpreted unless `ended` says otherwise."""
        self._lead -= size
        self._block_cost = self._seconds = 0.0
        if self.overwhelmed and self.has_kernel:
            self.give_up(Reason("bail-outs keep yielding types that the kernel does not"))
        if self.state is not State.COMPILED and self.cause:
            self._waste += size / _USUAL_RECORD
        if self.state is not State.RESTING:
            return self.state is not State.GIVEN_UP
        self._rest_left -= 1
        if not self._rest_left:
            self.state = State.COMPILED
        return False

    # While the kernel maps a block of `lines` records

    def bailed_out(self, records: int, batched: bool) -> None:
        self._block_cost += records * (_BATCHED_COST if batched else _SINGLE_COST)

    def interpreted(self, seconds: float) -> None:
        self._seconds += seconds

    def goes_on(self, lines: int) -> bool:
        return self.state is State.COMPILED and self._block_cost <= lines / 2 + _SINGLE_COST

    def ended(self, size: int, lines: int, finished: bool, refusal: Reason | None) -> None:
        """`refusal` is a place in the mapper that always bails out, if there is one."""
        self._waste += self._block_cost
        if finished and self._block_cost <= lines + _SINGLE_COST:
            self._lead += 2 * size
            self._next_rest = 1
        elif self.state is State.COMPILED:
            self.state, self.cause = State.RESTING, refusal or Reason("most records bail out")
            self._rest_left = self._next_rest
            self._next_rest = min(4 * self._next_rest, _LONGEST_REST)
