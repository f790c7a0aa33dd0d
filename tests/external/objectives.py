"""Objectives for public environments."""


def forwards(env, observation, info):
    """Score a step by its forward speed, with full marks from 1 m/s."""
    return min(1.0, max(0.0, float(info["x_velocity"])))
