"""Starts the learner of the requested strategy."""

from collections.abc import Callable

from torch import Tensor

from envassay.learning.cloning import CloningLearner
from envassay.learning.learner import Learner, Mirror, Trainable
from envassay.learning.ppo import PpoLearner
from envassay.learning.sac import SacLearner
from envassay.manifests.inputs.strategies import Cloning, Ppo, Training

DECAY_EXPLORATION_AT = 0.7
"""From this success rate on, exploration noise is withdrawn, so that the policy cannot come to rely on it."""
Teacher = Callable[[], Tensor]
"""It gives the actions to imitate in the environment's present state."""


def start_learner(
    env: Trainable, settings: Training, seed: int, make_teacher: Callable[[], Teacher], mirror: Mirror | None = None
) -> Learner:
    own = settings.resolved
    if isinstance(own, Cloning):
        return CloningLearner(env, make_teacher(), settings.steps, own, seed)
    if isinstance(own, Ppo):
        return PpoLearner(env, settings, own, seed, mirror)
    return SacLearner(env, settings, own, seed)
