"""When a variant no longer has the recorded affordance. Curricula and gates apply this one rule."""

from envassay.manifests.evidence.mutations import VariantCheck

WITHIN_REACH = 0.01


def rejection(check: VariantCheck) -> str | None:
    if 2 * check.successes > check.episodes:
        return "the camera never has a clear view of the affordance" if check.seen is False else None
    if check.clearance is not None and check.clearance <= 0:
        return f"the grasp is {-1000 * check.clearance:.0f} mm wider than the gripper opens"
    if not check.closest <= WITHIN_REACH:
        ending = f", and ends by {', '.join(check.ended_by)}" if check.ended_by else ""
        return f"the grasp is out of reach: the tool comes no nearer than {1000 * check.closest:.0f} mm{ending}"
    how = f"ends by {', '.join(check.ended_by)}" if check.ended_by else "does not reach the goal"
    return f"the oracle {how}, and succeeds in {check.successes} of {check.episodes} episodes"


def proxy_rejection(check: VariantCheck) -> str | None:
    """A trained policy that stands in for the oracle would reject just the variants that expose its shortcut.

    So its failure rejects a variant only where the cause is no policy's doing.
    """
    reason = rejection(check)
    fits_the_jaws = check.clearance is None or check.clearance > 0
    if not check.by_learner or not fits_the_jaws:
        return reason
    if reason and check.idle_ended_by:
        return f"its episodes end by {', '.join(check.idle_ended_by)} even if nothing acts"
    return None
