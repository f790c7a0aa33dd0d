"""A release as the data files of a package. The environment is built once here, so that its errors come at export."""

import re
from typing import NamedTuple

from safetensors.torch import save

from envassay.export.portable import PortableScene
from envassay.export.released import Released
from envassay.manifests.evidence.export import EXPORTED_TASK, ExportedTask, Target
from envassay.manifests.inputs.design import PolicyOracle
from envassay.manifests.record import sha256
from envassay.sim.backend import open_sim
from envassay.sim.torch_settings import isolated_torch
from envassay.tasks.oracle_starts import CELLS, record_starts

STARTS = "oracle-starts.safetensors"


class DataFiles(NamedTuple):
    task: ExportedTask
    files: dict[str, bytes]
    loaded_code: set[str]
    """The project's files that its terms loaded."""


def name_words(name: str) -> list[str]:
    words = re.findall(r"[a-z0-9]+", name.lower()[:60])
    starts_with_letter = bool(words) and words[0][0].isalpha()
    return words if starts_with_letter else ["task", *words]


@isolated_torch()
def data_files(released: Released, portable: PortableScene, target: Target, substeps: int) -> DataFiles:
    """Describe the release as a task, and gather the files that the description cites."""
    request = released.request
    scene = released.scene
    store = released.store
    blueprint = released.blueprint()
    rewards = blueprint.rewards(released.rewards)
    observations = blueprint.observations(released.observations)
    env = blueprint.on(open_sim("mujoco", blueprint.layout.model, CELLS), rewards, observations)
    oracle = blueprint.oracle(env)
    env.reset(0)
    env.step(oracle(env.state))

    oracle_design = scene.design.oracle if isinstance(scene.design.oracle, PolicyOracle) else released.trained_oracle
    code = scene.design.code | released.rewards.code | released.observations.code
    policies = {seed: played.policy for seed, played in released.played.items()}
    cited = {f"project/{path}": digest for path, digest in code.items()}
    cited |= {f"policies/seed-{seed}.safetensors": digest for seed, digest in policies.items()}
    if oracle_design:
        cited |= {f"project/{path}": digest for path, digest in oracle_design.observations.code.items()}
        cited["policies/oracle.safetensors"] = oracle_design.policy
    # Isaac Lab's conversion to USD would drop the sensors, so there they are worked out from the whole scene's.
    files = portable.files(with_sensors=target == "mjlab")
    files |= {path: store.get(digest) for path, digest in cited.items()}
    schedule = request.curriculum.schedule if request.curriculum.tier == "static" else ()
    wants_starts = request.training.grasp_starts or any(phase.grasp_starts for phase in schedule)
    if wants_starts and blueprint.has_oracle:
        states = record_starts(env, oracle, share=0).states
        files[STARTS] = save({name: values.contiguous() for name, values in states.items()})

    words = name_words(request.name)
    digests = {path: sha256(data) for path, data in sorted(files.items())}
    channels = {
        "policy": [(name, size) for (group, name), size in observations.sizes.items() if group == "policy"],
        "critic": [(name, size) for (_, name), size in observations.sizes.items()],
    }
    task = ExportedTask(
        target=target,
        task_id=f"Envassay-{'-'.join(map(str.capitalize, words))}-v{request.version}",
        package="_".join([*words, target]),
        substeps=substeps,
        worlds=request.runtime.worlds,
        seeds=request.runtime.seeds,
        wandb_project=request.wandb.project,
        scene=scene.model_copy(update={"mjcf": digests["scene/scene.xml"]}),
        rewards=released.rewards,
        observations=released.observations,
        training=request.training,
        curriculum=request.curriculum,
        episodes=released.episodes,
        max_penetration=request.thresholds.max_penetration,
        reward_weights={name: term.weight for name, term in rewards.declared.items()},
        channels=channels,
        failures=env.failures,
        policies=policies,
        oracle_starts=digests.get(STARTS),
        files=digests,
        entities=portable.split.entities,
        scenery=portable.split.scenery,
        integrator=portable.integrator,
        trained_oracle=released.trained_oracle,
    )
    loaded_code = {path for term in env.terms for path in term.loaded_files}
    return DataFiles(task, files | {EXPORTED_TASK: task.to_bytes()}, loaded_code)
