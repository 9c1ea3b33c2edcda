"""A cache in a folder, which divides work among processes that each need all of its results.

A process locks an entry while it works on it. The others move on to entries that nobody holds, and
wait only when none is left. If the folder fails or a process dies, each does the work for itself.
"""

import fcntl
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple


class SharedCache(NamedTuple):
    #: Private to the user. None for a process that works alone.
    folder: str | None = None
    #: How many processes use it at once.
    size: int = 1

    def map(self, work: Callable[[str], bytes], questions: Sequence[str]) -> list[bytes]:
        """`work` of each question, done by whichever process gets to it first."""
        answers: dict[str, bytes] = {}
        # What another process has in hand is left until there is nothing else to do.
        for how in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX) if self.folder else ():
            for question in questions:
                if question not in answers:
                    with suppress(OSError):
                        answers[question] = self._answer(work, question, how)
        return [answers.get(question) or work(question) for question in questions]

    def _answer(self, work: Callable[[str], bytes], question: str, how: int) -> bytes:
        asked = question.encode() + b"\0"
        path = f"{self.folder}/shared-{zlib.crc32(asked):x}"
        with open(f"{path}.lock", "wb") as lock:
            fcntl.flock(lock, how)
            with suppress(FileNotFoundError), open(path, "rb") as file:
                if file.read(len(asked)) == asked:
                    return file.read()
            answer = work(question)
            # A process that is killed here must leave no half of an answer.
            with open(f"{path}.new", "wb") as new:
                new.write(asked + answer)
            os.rename(f"{path}.new", path)
            return answer
