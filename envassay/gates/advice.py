"""What the findings on an external environment mean, and what to change in its own code."""

POTENTIAL = "Use potential-based shaping: pay γΦ(s′) − Φ(s), with Φ = 0 at a termination"
PROBLEMS = {
    "seed-replays": "The same seed does not give the same episodes.",
    "seed-matters": "Different seeds give the same starts.",
    "resets-differ": "Every reset gives the same start.",
    "stale-observation": "The first observation of an episode is stale.",
    "neighbour-reset": "Resetting one world changes another.",
    "final-observation": "The last observation of an episode is lost.",
}
GROUPED = {
    "constant-channel": "channels never change",
    "compounding": "quantities depend on the resets before",
}
"""The checks whose findings are joined into one, and what follows their number."""
_SEEDING = "Draw everything random from the generator that reset(seed=...) seeds"
_RESTING = "Place it where it rests, or let the scene settle before the first observation."
_LOG = "The environment's output, with a traceback if there was one, is in environment.log beside the report."
ADVICE = {
    "seed-replays": f"{_SEEDING}, treat seed 0 as a seed, and clear all state that an episode leaves behind.",
    "reward-replays": "Clear in reset whatever an episode leaves behind, such as a bonus that was paid.",
    "distribution": "Draw it from the declared distribution, or correct the declaration.",
    "seed-matters": f"{_SEEDING}, and do not seed it with a constant.",
    "resets-differ": "Draw a new start at each reset, and seed the generator only when a seed is given.",
    "stale-observation": "Compute the observation last in a reset, after the state and goal are set and mj_forward.",
    "neighbour-reset": "Write only the rows of the worlds that are reset, and share no state between instances.",
    "final-observation": 'Return it from the ending step, or in info["final_obs"] if that step also resets.',
    "time-out": "At the time limit return truncated=True and terminated=False, so that a learner bootstraps there.",
    "termination": "When success ends an episode, return terminated=True and truncated=False.",
    "buffers": "Return a copy. Until then, copy whatever a learner keeps from one step to the next.",
    "constant-channel": "Fix or remove the channel. If it changes late in the task, give a --policy that gets there.",
    "engine-flags": "For a bad or non-finite number, lower the time step and guard divisions and roots. "
    "For an overflow, enlarge MuJoCo's buffers.",
    "crash": _LOG,
    "exception": _LOG,
    "hang": f"If a reset or a step needs that long, raise --timeout. {_LOG}",
    "read-back": "Make the declared period equal the time step times the substeps that a step really takes.",
    "penetration": "Draw starts in which nothing overlaps, or draw again when something does.",
    **dict.fromkeys(("settled-speed", "object-drift", "object-turn"), _RESTING),
    "arm-drift": "Set the controls and mocap targets to the reset pose, and compensate gravity or stiffen the servos.",
    **dict.fromkeys(("at-reset", "idle"), "Draw the goal again when the start meets it, and never count a time-out."),
    "compounding": "Add each offset to the nominal value and not to the last one. Switch a curriculum off to audit.",
    "frozen-across-resets": "Draw it at every reset. A learner passes a seed only to the first.",
    "frozen-across-worlds": "Draw one value for each world, each from its own stream.",
    "frozen-across-seeds": f"{_SEEDING}.",
    "derived-constants": "Scale body_inertia together with body_mass, and then call mj_setConst.",
    "effect": "MuJoCo takes the larger friction of two geoms. Give the randomised geom the higher priority.",
    "reference": "Give a --policy that does the task, and keeps to the goal until the episode ends.",
    "do-nothing": f"It pays for doing nothing useful. {POTENTIAL}. Or raise the success bonus.",
    "stall": f"Finishing must pay more than stopping short of the goal. {POTENTIAL}. Or raise the success bonus.",
    "cycle": f"It pays for motion without progress. {POTENTIAL}. Going back then costs what going forward paid.",
    "flat-out": "If this ends the episode, failing escapes a cost: add a penalty for it. Otherwise bound what it pays.",
    **dict.fromkeys(
        ("random", "search", "planner", "planned-term", "trained"), f"{POTENTIAL}. Or pay more for doing the task."
    ),
    "leads-away": "Check the sign of the term that is meant to guide the first part of the task.",
}
