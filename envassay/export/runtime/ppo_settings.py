"""The release's PPO settings, for a framework's own trainer."""

from envassay.manifests.evidence.export import ExportedTask
from envassay.manifests.inputs.strategies import Ppo

# These are as in envassay's own PPO, whose modules need skrl and so are not copied.
MINI_BATCHES = 4
INITIAL_LOG_STD = -0.7


def of(task: ExportedTask) -> Ppo:
    return Ppo.model_validate(task.training.parameters)


def iterations(task: ExportedTask) -> int:
    return max(1, task.training.steps // (task.worlds * of(task).rollout))
