"""A hold that no episode has room for is refused."""

import pytest

from envassay import InputError


@pytest.mark.long
def test_check_refuses_a_hold_longer_than_the_episode(edited, envassay):
    printed = envassay("check", edited({"success.hold_seconds": 5}), expect=2).stderr
    assert "request.yaml: success.hold_seconds: a hold of 5 s" in printed
    assert "an episode of 4 s" in printed


@pytest.mark.parametrize("seconds", [3.99, 4, 1e30, 1e308])
def test_a_hold_that_takes_every_step_or_more_is_refused(advanced, seconds):
    with pytest.raises(InputError, match="leaves no time"):
        advanced("reachability", {"success.hold_seconds": seconds})


@pytest.mark.long
def test_a_long_hold_that_fits_is_reached(advanced):
    assert advanced("reachability", {"success.hold_seconds": 1.5})[1].verdict == "pass"
