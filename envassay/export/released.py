"""The parts of a verified release that an export is made from."""

from dataclasses import dataclass
from pathlib import Path

from envassay.export.runtime.bundle import NamedFiles
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes
from envassay.manifests.evidence.release import MANIFEST, ExternalSummary, Manifest
from envassay.manifests.inputs.design import ObservationDesign, Oracle, PolicyOracle, RewardDesign, Scene
from envassay.manifests.inputs.external import ONLY_BUILT
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.inputs.request import Request
from envassay.manifests.record import file_sha256
from envassay.manifests.store.objects import R, Store
from envassay.tasks.blueprint import Blueprint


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
    trained_oracle: PolicyOracle | None = None
    """The policy that stood in for the oracle, in a release that has no script."""

    def blueprint(self) -> Blueprint:
        """Return the release's environment. Terms are told the frameworks' backend, so one that lacks it says so."""
        return Blueprint(
            self.store, self.scene, "mujoco-warp", self.request.training.gamma, stand_in=self.trained_oracle
        )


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

    request = record(Request)
    episodes = record(EpisodeList)
    return Released(
        id=manifest.id.removesuffix("_rl-environment"),
        digest=file_sha256(folder / MANIFEST),
        envassay_version=stated.envassay_version,
        store=store,
        request=request,
        scene=record(Scene),
        rewards=record(RewardDesign),
        observations=record(ObservationDesign),
        episodes=episodes,
        played={seed: record(PolicyEpisodes, f".{seed}") for seed in episodes.seeds},
        adaptive=stated.adaptation_mode == "adaptive",
        trained_oracle=None if request.has_oracle else record(Oracle).trained,
    )
