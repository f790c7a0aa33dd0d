"""The reference is improved start by start, and a gain counts only where it was made."""

from envassay.manifests.evidence.rewards import Comparison, PolicyReturns
from envassay.probes.attack.improvement import MOST_STARTS, settle_starts


def exploit(margin, start=0, open_ended=False):
    return Comparison(
        episode=100 + start,
        oracle_episode=start,
        outcome="timeout",
        returns={"pay": 10 + margin},
        oracle_returns={"pay": 10},
        open_ended=open_ended,
    )


def turns(exploits, left):
    """Give the starts that were improved, in order, and those that were left unsettled."""
    improved = []

    def improve(start, _):
        improved.append(start)
        return left.get(start)

    return improved, settle_starts(exploits, improve)


def test_each_start_has_its_turn_until_an_exploit_stands():
    exploits = {start: exploit(margin) for start, margin in enumerate([1, 3, 2])}
    assert turns(exploits, {}) == ([1, 2, 0], [])
    assert turns(exploits, {2: exploit(1)}) == ([1, 2], [])


def test_no_turn_is_spent_on_an_exploit_that_doubles_the_return():
    assert turns({0: exploit(11), 1: exploit(1)}, {}) == ([], [])


def test_after_a_close_call_only_a_plain_exploit_can_change_the_verdict():
    close = exploit(0.1, open_ended=True)
    exploits = {0: exploit(3, open_ended=True), 1: exploit(2, open_ended=True), 2: close}
    assert turns(exploits, {0: close}) == ([0, 1], [])


def test_the_starts_beyond_the_turns_are_reported():
    exploits = {start: exploit(9 - start) for start in range(MOST_STARTS + 2)}
    assert turns(exploits, {}) == (list(range(MOST_STARTS)), [MOST_STARTS, MOST_STARTS + 1])


def test_a_scripts_exploit_at_a_second_start_outlasts_a_gain_at_the_first():
    stall = PolicyReturns(
        name="stall", pattern="stall", description="", mean={}, best=exploit(2), other_exploits=[exploit(1, start=3)]
    )
    left = stall.closest({0: {"pay": 5}})
    assert left.is_exploit and left.oracle_episode == 3
    assert not stall.closest({0: {"pay": 5}, 3: {"pay": 1.5}}).is_exploit


def test_equal_totals_are_a_tie_only_if_every_term_pays_the_same():
    reference = {"reach": 25.6, "goal": 365.1}
    tie = exploit(0, open_ended=True).model_copy(update={"returns": reference, "oracle_returns": reference})
    by_chance = tie.model_copy(update={"returns": {"reach": 25.5, "goal": 365.2}})
    assert tie.is_exploit and not tie.is_close_call
    assert by_chance.is_exploit and by_chance.is_close_call
