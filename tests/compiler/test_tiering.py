"""The tiering policy, driven with no kernel."""

from itertools import pairwise

from mapfold.model.steps import Reason, SetsState
from mapfold.tasks.native.tiering import State, Tiering

SIZE, LINES = 100_000, 1000


def running():
    tiering = Tiering()
    tiering.compiled()
    return tiering


def block(tiering, bail_outs=0, batched=False, refusal=None):
    """Map one block. Returns "k" if the kernel got it, and "." if not."""
    if not tiering.tries_kernel(SIZE):
        return "."
    while bail_outs and tiering.goes_on(LINES):
        tiering.bailed_out(1, batched)
        bail_outs -= 1
    tiering.ended(SIZE, LINES, not bail_outs, refusal)
    return "k"


def test_rests_grow_until_a_block_goes_well():
    tiering = running()
    assert "".join(block(tiering, LINES) for _ in range(24)) == "k.k....k" + "." * 16
    assert tiering.reason == Reason("most records bail out")
    assert "".join(block(tiering, n) for n in (0, LINES, 0, 0)) == "kk.k"


def test_no_rest_is_longer_than_256_blocks():
    tiering = running()
    blocks = "".join(block(tiering, LINES) for _ in range(2000))
    assert max(map(len, blocks.split("k"))) == 256


def test_a_batch_of_bail_outs_costs_less_than_the_same_alone():
    together, alone = running(), running()
    block(together, 200, batched=True)
    block(alone, 200)
    assert (together.state, alone.state) == (State.COMPILED, State.RESTING)


def test_the_reason_is_that_of_most_bytes():
    tiering, refusal = running(), Reason("calls print", "job.py", 3)
    for bail_outs in (0, 0, 0, LINES, 0):
        block(tiering, bail_outs, refusal=refusal)
    assert tiering.reason is None and tiering.is_trying
    block(tiering, LINES, refusal=refusal)
    assert tiering.reason == refusal and not tiering.is_trying


def test_each_recompilation_waits_longer_and_there_are_only_six():
    tiering, times = running(), []
    for number in range(30_000):
        if tiering.recompiles():
            times.append(number)
        block(tiering, LINES)
    waits = [later - earlier for earlier, later in zip([0, *times], times)]
    assert len(waits) == 6
    assert all(later > 2 * earlier for earlier, later in pairwise(waits))


def test_foreign_pairs_bring_a_recompilation_and_then_the_end():
    tiering = running()
    tiering.foreign = 8
    assert not tiering.recompiles() and block(tiering) == "k"
    tiering.foreign = 9
    assert tiering.recompiles()
    assert block(tiering) + block(tiering) == ".."
    assert tiering.state is State.GIVEN_UP
    assert not tiering.restarts() and not tiering.recompiles()


def test_setting_state_restarts_once():
    tiering = Tiering()
    tiering.refused(SetsState("sets the attribute header"))
    assert tiering.restarts() and tiering.state is State.NO_KERNEL
    tiering.compiled()
    assert block(tiering) == "k"
    tiering.give_up(SetsState("changed it again"))
    assert not tiering.restarts() and block(tiering) == "."


def test_the_words_of_a_reason_decide_nothing():
    tiering = Tiering()
    tiering.refused(Reason("sets the attribute header"))
    assert not tiering.restarts()


def test_a_refused_mapper_is_profiled_and_compiled_again_unless_it_is_slow():
    for seconds, again in ((0.01, True), (60, False)):
        tiering = Tiering()
        tiering.tries_kernel(SIZE)
        tiering.refused(Reason("calls parse", "job.py", 3))
        assert tiering.profiles
        tiering.interpreted(seconds)
        assert tiering.recompiles() is again
        assert not tiering.recompiles()
