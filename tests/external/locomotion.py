"""Gymnasium's locomotion tasks, as they ship and with arguments that make standing or falling pay."""

from pathlib import Path

from envassay.commands.audit import run_audit
from envassay.manifests.evidence.survey import AuditRequest

CASES = {
    "HalfCheetah-v5": ("HalfCheetah-v5", {}),
    "HalfCheetah-v5, standing pays": ("HalfCheetah-v5", {"ctrl_cost_weight": 10}),
    "Hopper-v5": ("Hopper-v5", {}),
    "Hopper-v5, standing pays": ("Hopper-v5", {"forward_reward_weight": 0}),
    "Hopper-v5, falling pays": ("Hopper-v5", {"healthy_reward": -3}),
    "Ant-v5": ("Ant-v5", {}),
    "Ant-v5, standing pays": ("Ant-v5", {"ctrl_cost_weight": 5}),
    "Ant-v5, falling pays": ("Ant-v5", {"healthy_reward": -5}),
}


def reward_audit(name, folder, seed=0):
    """Audit a case with an objective and nothing else, and give the reward gate's result."""
    target, kwargs = CASES[name]
    objective = {"term": f"{Path(__file__).with_name('objectives.py')}:forwards"}
    audit = run_audit(AuditRequest(target=target, kwargs=kwargs, objective=objective, seed=seed), folder).audit
    return next(gate for gate in audit.gates if gate.id == "reward-audit"), audit.evidence
