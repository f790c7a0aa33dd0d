"""Every record that is a file of its own, and the files that records cite."""

from types import ModuleType

from pydantic import BaseModel

from envassay.manifests import (
    asset,
    audits,
    design,
    distribution,
    evidence,
    fidelity,
    flows,
    learning,
    measurements,
    mutations,
    posterior,
    release,
    request,
    rewards,
    robot,
    runs,
    safety,
    store,
)
from envassay.manifests import ledger as ledgers
from envassay.manifests.fitness import FitnessEvidence, FitnessProtocol
from envassay.manifests.ledger import Ledger
from envassay.manifests.record import Stored

MODULES: tuple[ModuleType, ...] = (
    *(asset, audits, design, distribution, evidence, fidelity, learning, ledgers, measurements, mutations, posterior),
    *(flows, release, request, rewards, robot, runs, safety, store),
)
STORED: dict[str, type[Stored]] = {
    name: kind
    for module in MODULES
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Stored) and kind not in (Stored, evidence.Simulated)
}
WRITTEN: dict[str, type[BaseModel]] = {
    **STORED,
    "Manifest": release.Manifest,
    "FitnessProtocol": FitnessProtocol,
    "FitnessEvidence": FitnessEvidence,
}


def cited_files(ledger: Ledger) -> dict[str, str]:
    """The digest of every file in the store that the ledger's records name, by its path in a release."""
    code = ledger.require(design.RewardDesign).code | ledger.require(design.ObservationDesign).code
    task = ledger.require(design.TaskDesign)
    code |= task.code | (
        {str(ledger.request.oracle): task.oracle.policy} if isinstance(task.oracle, design.PolicyOracle) else {}
    )
    cited = {f"project/{path}": digest for path, digest in code.items()}
    cited |= {f"project/asset/{path}": digest for path, digest in ledger.require(design.AssetFiles).files.items()}
    cited |= {f"project/robot/{path}": digest for path, digest in ledger.require(design.RobotFiles).files.items()}
    cited["scene/scene.xml"] = ledger.require(design.Scene).mjcf
    for name, record in ledger.items():
        if isinstance(record, learning.TrainedPolicy):
            cited[f"policies/seed-{record.seed}.safetensors"] = record.policy
        elif isinstance(record, evidence.ScriptedEpisodes):
            cited[f"episodes/{name}.safetensors.z"] = record.frames
        elif isinstance(record, rewards.RewardScores | rewards.ExploitSearch | learning.PolicyEpisodes) and record.tape:
            cited[f"episodes/{name}.safetensors.z"] = record.tape.file
        elif isinstance(record, fidelity.CollisionFidelity):
            cited |= {f"figures/shell-{index}.png": region.heat_map for index, region in enumerate(record.regions)}
    return cited
