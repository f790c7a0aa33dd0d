"""The parts of a verified release that an export is made from."""

from dataclasses import dataclass
from pathlib import Path

from envassay.export.runtime.bundle import NamedFiles
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes
from envassay.manifests.evidence.release import MANIFEST, ExternalSummary, Manifest
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign, Scene
from envassay.manifests.inputs.external import ONLY_BUILT
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.request import PLANNER, Request
from envassay.manifests.record import file_sha256
from envassay.manifests.store.objects import R, Store


@dataclass(frozen=True)
class Released:
    id: str
    digest: str
    envassay_version: str
    store: Store
    request: Request
    scene: Scene
    rewards: RewardDesign
    observations: ObservationDesign
    episodes: EpisodeList
    played: dict[int, PolicyEpisodes]
    """By seed, each policy and how its evaluation went."""
    adaptive: bool


def read_release(folder: Path) -> Released:
    """Read a release, and check every file against the manifest as it is read."""
    manifest = read_json(folder / MANIFEST, Manifest)
    files = {item.uri: item.checksum for item in manifest.evidence}
    stated = manifest.extensions.envassay
    if isinstance(stated, ExternalSummary):
        raise InputError(folder, None, ONLY_BUILT)
    store = NamedFiles(folder, files)

    def record(kind: type[R], scope: str = "") -> R:
        return kind.model_validate_json(store.get(files[f"records/{kind.__name__}{scope}.json"]))

    if record(Request).oracle == PLANNER:
        problem = "has no oracle, which an export is compared by. Name a trained policy as the `oracle`, and run again"
        raise InputError(folder, None, problem)
    episodes = record(EpisodeList)
    return Released(
        id=manifest.id.removesuffix("_rl-environment"),
        digest=file_sha256(folder / MANIFEST),
        envassay_version=stated.envassay_version,
        store=store,
        request=record(Request),
        scene=record(Scene),
        rewards=record(RewardDesign),
        observations=record(ObservationDesign),
        episodes=episodes,
        played={seed: record(PolicyEpisodes, f".{seed}") for seed in episodes.seeds},
        adaptive=stated.adaptation_mode == "adaptive",
    )
