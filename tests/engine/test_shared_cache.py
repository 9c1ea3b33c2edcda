import os
import time

import pytest

from mapfold.system.children import in_child
from mapfold.system.shared_cache import SharedCache


def signed(question):
    time.sleep(0.05)
    return f"{question} {os.getpid()}".encode()


def test_each_question_is_answered_once(tmp_path):
    shared, ours = SharedCache(str(tmp_path), 2), []
    questions = ["a", "b", "c"]
    theirs = in_child(
        lambda: shared.map(signed, questions), lambda: ours.extend(shared.map(signed, questions))
    )
    assert theirs == ours
    assert [answer.split()[0] for answer in ours] == [b"a", b"b", b"c"]


def test_questions_with_one_checksum_keep_their_own_answers(tmp_path):
    shared, questions = SharedCache(str(tmp_path), 2), ["plumless", "buckeroo"]
    for _ in range(2):
        assert shared.map(str.encode, questions) == [b"plumless", b"buckeroo"]


def test_the_work_of_a_member_that_dies_is_done_again(tmp_path):
    shared = SharedCache(str(tmp_path), 2)
    with pytest.raises(ChildProcessError):
        in_child(lambda: shared.map(lambda _: os._exit(1), ["a"]))
    assert in_child(lambda: shared.map(str.encode, ["a"])) == [b"a"]


def test_a_member_works_alone_where_nothing_can_be_written(tmp_path):
    assert SharedCache(str(tmp_path / "gone"), 2).map(str.encode, ["a", "b"]) == [b"a", b"b"]
