"""The pick example with its training cut short, for whatever tests the running of a project and not its learning."""

from pathlib import Path

from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.manifests.release import PendingReview
from envassay.pipeline.review_files import PENDING

SHORT = {
    "runtime.backends": ["mujoco"],
    "runtime.seeds": [0, 1],
    "runtime.worlds": 16,
    "training": {"steps": 512},
    "evaluation": {"episodes_per_variant": 1},
    "thresholds": {"min_success_iqm": 0, "min_seeds": 2},
}


def short_project(folder: Path) -> Path:
    create_example(folder, "pick")
    update_yaml(folder / "request.yaml", SHORT)
    return folder


def evidence_digests(folder: Path) -> dict[str, str]:
    """Of every record that awaits review."""
    return PendingReview.model_validate_json((folder / "out" / PENDING).read_bytes()).records
