"""The seeds of each purpose, which do not overlap, and how to tell that two episodes had the same start."""

import hashlib

import numpy as np

TRIAL_SEEDS = 2**20
"""For the trials that may stop training. The probes' seeds lie below, and training's own above."""
TRAINING_SEEDS = TRIAL_SEEDS + 2**16
HELD_OUT_SEEDS = 2**21
MOST_WORLDS = 4096
FINGERPRINT_BYTES = 8


def training_seed(seed: int) -> int:
    """Give the first of the consecutive seeds that the worlds of one training run start from."""
    room = HELD_OUT_SEEDS - TRAINING_SEEDS - MOST_WORLDS
    return TRAINING_SEEDS + seed * MOST_WORLDS % room


def fingerprint(first_observation: np.ndarray) -> bytes:
    rounded = first_observation.astype(np.float32).tobytes()
    return hashlib.blake2b(rounded, digest_size=FINGERPRINT_BYTES).digest()


def split_fingerprints(joined: bytes) -> set[bytes]:
    return {joined[start : start + FINGERPRINT_BYTES] for start in range(0, len(joined), FINGERPRINT_BYTES)}
