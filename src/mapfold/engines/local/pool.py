"""Running the tasks of one phase a few at a time, and retrying those that deserve it."""

import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from mapfold.engines.base import Site
from mapfold.engines.local.attempt import Attempt, Beat, Ended
from mapfold.model import counters
from mapfold.model.errors import JobError, TransientError
from mapfold.model.events import (
    Counted,
    Listener,
    Notice,
    Phase,
    Progress,
    TaskEnded,
    TaskId,
    TaskStarted,
    Tier,
)
from mapfold.planner.plan import StepPlan
from mapfold.planner.state import State
from mapfold.system.folders import remove_tree, unique_path
from mapfold.system.processes import describe_exit, uninterrupted
from mapfold.system.resources import address_space, memory_advice
from mapfold.system.shared_cache import SharedCache
from mapfold.tasks.context import Context, Meter, TaskResult
from mapfold.tasks.inheritance import Inheritance
from mapfold.tasks.tiers import SMALL, forgives_compiler_faults

Task: TypeAlias = Callable[[StepPlan, Context], TaskResult]

#: After an error, earlier tasks get this long to find an earlier one, so that the same record
#: is reported however the input was split.
_GRACE_SECONDS = 1.0
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGABRT, signal.SIGFPE)


class Pool:
    def __init__(
        self,
        site: Site,
        workers: int,
        memory: int,
        plan: StepPlan,
        phase: Phase,
        tasks: Sequence[Task],
        first: int = 0,
        state: State | None = None,
    ) -> None:
        """Tasks are numbered from `first`. `state` is that of their code, if not the phase's."""
        self._inheritance = Inheritance(state or plan.state.of(plan.number, phase))
        self._site = site
        self._workers = workers
        self._at_once = max(min(workers, len(tasks)), 1)
        self._memory = memory // self._at_once
        self._plan = plan
        self._phase: Phase = phase
        self._tasks = dict(enumerate(tasks, first))
        self._waiting = list(reversed(self._tasks))
        self._running: dict[Attempt, str] = {}
        self._tries = dict.fromkeys(self._tasks, 0)
        self._crashed: set[int] = set()
        self._fractions: dict[int, float] = {}
        self._tiers: dict[Tier, set[int]] = {}
        self._results: dict[int, TaskResult] = {}
        self._failure: tuple[int, BaseException] | None = None
        self._give_up_at = float("inf")
        self.counters = {counters.LAUNCHED[phase]: 0}

    def run(self) -> list[TaskResult]:
        try:
            while (self._waiting or self._running) and time.monotonic() < self._give_up_at:
                while self._waiting and len(self._running) < self._workers:
                    self._launch(self._waiting.pop())
                self._report()
                self._listen()
        finally:
            with uninterrupted():
                for attempt in list(self._running):
                    self._stop(attempt, "stopped")
        if self._failure:
            raise self._failure[1]
        self._report()
        return [self._results[number] for number in self._tasks]

    def _launch(self, number: int) -> None:
        self._tries[number] += 1
        self.counters[counters.LAUNCHED[self._phase]] += 1
        task = TaskId(self._plan.number, self._phase, number)
        folder = unique_path(self._site.scratch, "task")
        os.mkdir(folder)
        with uninterrupted():
            self._running[Attempt(task, partial(self._work, number, folder))] = folder
        self._site.emit(TaskStarted(task, self._tries[number]))

    def _work(self, number: int, folder: str, meter: Meter, emit: Listener) -> TaskResult:
        """Runs in the attempt's process."""
        os.chdir(self._site.workdir)
        time.sleep(0.1 * (self._tries[number] - 1) ** 2)  # Lets a passing fault pass.
        settings = self._site.settings
        if number in self._crashed:
            settings = settings._replace(compile=False)
        context = Context(settings, folder, self._memory, meter, emit, number, self._tries[number])
        if len(self._tasks) > 1 or self._plan.kernels:
            shared = SharedCache(self._plan.kernels or self._site.scratch, self._at_once)
            context = context._replace(shared=shared)
        with self._inheritance.taken(alone=len(self._tasks) == 1):
            return self._tasks[number](self._plan, context)

    def _listen(self) -> None:
        poll = select.poll()
        for attempt in self._running:
            poll.register(attempt.messages, select.POLLIN)
            if not attempt.log_ended:
                poll.register(attempt.log, select.POLLIN)
        ready = dict(poll.poll(100))
        # Taken now, since a listener may block for longer than the timeout.
        now, timeout = time.monotonic(), self._site.settings.timeout
        for attempt in list(self._running):
            if attempt.log in ready and attempt in self._running:
                attempt.read_log(self._site.emit)
            if attempt not in self._running:
                continue
            if attempt.messages in ready:
                self._receive(attempt)
            elif timeout and now - attempt.last_beat > timeout:
                self._retry(attempt, f"made no progress for {timeout:g} s (see --timeout)")

    def _receive(self, attempt: Attempt) -> None:
        number = attempt.task.number
        for message in attempt.read_messages():
            if isinstance(message, Beat):
                self._fractions[number] = message.fraction
                self._site.emit(Counted(attempt.task, message.counters))
                if message.tier:
                    self._vote(number, message.tier)
            elif isinstance(message, Tier):
                self._vote(number, message)
            elif not isinstance(message, Ended):
                self._site.emit(message)
            elif isinstance(message.outcome, TaskResult):
                self._results[number] = message.outcome
                self._stop(attempt, None)
            elif isinstance(message.outcome, TransientError):
                self._retry(attempt, f"met {message.outcome}")
            else:
                self._stop(attempt, str(message.outcome).partition("\n")[0] or "cannot fold")
                self._fail(number, message.outcome)
        if attempt.hung_up:
            self._retry(attempt, None)

    def _vote(self, number: int, tier: Tier) -> None:
        """The step's tier is that of most of its tasks. A line to blame beats a small input."""
        if number in self._tiers.setdefault(tier, set()):
            return
        for voters in self._tiers.values():
            voters.discard(number)
        self._tiers[tier].add(number)
        ranked = sorted((-len(own), min(own), each) for each, own in self._tiers.items() if own)
        winner = ranked[0][2]
        if winner.reason == SMALL:
            winner = next((t for *_, t in ranked if t.reason and t.reason.file), winner)
        self._site.emit(winner)

    def _stop(self, attempt: Attempt, problem: str | None, died: bool = False) -> str | None:
        number = attempt.task.number
        with uninterrupted():
            folder = self._running.pop(attempt)
            status = attempt.stop(self._site.emit, succeeded=not (problem or died))
        if died:
            problem = describe_exit(status)
            crashed = os.WTERMSIG(status) in _CRASHES
            if crashed and self._site.settings.compile and forgives_compiler_faults():
                self._crashed.add(number)
        if problem:
            remove_tree(folder)
        self._fractions.pop(number, None)
        done = {} if problem else self._results[number].counters
        self._site.emit(TaskEnded(attempt.task, self._tries[number], problem, done))
        return problem

    def _retry(self, attempt: Attempt, problem: str | None) -> None:
        """With no `problem`, the process has died."""
        number = attempt.task.number
        problem = self._stop(attempt, problem, died := problem is None)
        counters.add(self.counters, {counters.FAILED[self._phase]: 1})
        tries = self._tries[number]
        if tries >= self._site.settings.attempts:
            message = f"{attempt.task} {problem}, on the last of {tries} tries"
            if "SIGKILL" in message:
                message += ". If memory ran out, lower --memory or --workers"
            elif died and address_space() < 4 << 30:  # Libraries end a process in their own ways.
                message += f". If memory ran out: {memory_advice()}"
            self._fail(number, JobError(message))
        else:
            how = " without compiling" if number in self._crashed else ""
            self._site.emit(Notice(f"{attempt.task} {problem}; trying again{how}"))
            self._waiting.append(number)

    def _fail(self, number: int, error: BaseException) -> None:
        """Only earlier tasks are left to run, so any later failure is the one to report."""
        self._failure = number, error
        self._give_up_at = min(self._give_up_at, time.monotonic() + _GRACE_SECONDS)
        self._waiting = [each for each in self._waiting if each < number]
        for attempt in list(self._running):
            if attempt.task.number > number:
                self._stop(attempt, "stopped")

    def _report(self) -> None:
        done = len(self._results) + sum(self._fractions.values())
        fraction = done / len(self._tasks) if self._tasks else 1.0
        self._site.emit(Progress(self._plan.number, self._phase, fraction))
