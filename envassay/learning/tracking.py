"""One W&B run for a seed, offline unless the request says otherwise. W&B can neither hold up nor lose a policy."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from envassay.manifests.evidence.learning import CurvePoint, WandbPlan

PATIENCE_SECONDS = 30.0
"""For the server to open a run, and again to take the rest of it. A whole curve is a few kilobytes."""
UPLOAD_REFUSED = b"filestream: fatal error"


@dataclass
class TrackedRun:
    seed: int
    run: Any = None
    failed: bool = False
    delivered_steps: int = 0
    """Once the run is closed, the last step that W&B holds where the plan says. It stays 0 if that is unconfirmed."""

    def log(self, point: CurvePoint) -> None:
        with self.surviving("W&B did not take a step"):
            self.run.log(point.model_dump(), step=point.steps, commit=True)

    @contextmanager
    def surviving(self, problem: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:  # W&B calls sys.exit when its service process has crashed
            self.fail(problem, error)

    def fail(self, problem: str, error: BaseException) -> None:
        """Note that the run is not whole, and say why the first time."""
        if not self.failed:
            consequence = "The policy is kept, but review fails until `--rerun wandb-upload` has sent its steps."
            cause = str(error).partition("\n")[0] or type(error).__name__
            print(f"[wandb:{self.seed}] {problem} ({cause}). {consequence}", file=sys.stderr, flush=True)
        self.failed = True


@contextmanager
def tracked_run(plan: WandbPlan, seed: int, config: Mapping[str, Any], out: Path) -> Iterator[TrackedRun]:
    """Open a run and close it again. If the server does not open it, the run is written to disk only."""
    folder = out / "wandb"
    folder.mkdir(parents=True, exist_ok=True)
    # These must be set before the import, which starts the error reporter.
    os.environ.update(WANDB_MODE=plan.status, WANDB_ERROR_REPORTING="false", WANDB_SILENT="true")
    os.environ.update({f"WANDB_{name}_DIR": str(folder) for name in ("CACHE", "DATA", "ARTIFACT")})
    import wandb

    tracked = TrackedRun(seed)
    run_id = uuid4().hex[:12]
    try:
        try:
            tracked.run = _open(plan, seed, config, out, run_id)
        except wandb.errors.CommError as error:
            tracked.fail("W&B did not open a run", error)
            offline = plan.model_copy(update={"status": "offline"})
            tracked.run = _open(offline, seed, config, out, f"{run_id}-offline")
        yield tracked
        with tracked.surviving("W&B did not take the whole run"):
            steps = _close(tracked.run, plan)
            _require_accepted(folder, run_id)
            if not tracked.failed:
                tracked.delivered_steps = steps
    finally:
        with tracked.surviving("W&B did not shut down"):
            wandb.teardown(exit_code=1)  # a run that is still open here has failed


def _open(plan: WandbPlan, seed: int, config: Mapping[str, Any], out: Path, run_id: str) -> Any:
    import wandb

    settings = wandb.Settings(
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        disable_git=True,
        console="off",
        init_timeout=PATIENCE_SECONDS,
        finish_timeout=PATIENCE_SECONDS,
        finish_timeout_raises=True,
    )
    return wandb.init(
        id=run_id,
        mode=plan.status,
        project=plan.project,
        entity=plan.entity,
        group=plan.group,
        name=f"seed-{seed}",
        config=dict(config),
        dir=out,
        settings=settings,
        reinit="create_new",
    )


def _close(run: Any, plan: WandbPlan) -> int:
    """Finish the run and return its last step. Raise if that takes too long, or the run was not in the plan's mode."""
    steps: int = run.summary["steps"]
    mode = run.settings.mode
    run.finish()
    if mode != plan.status:
        raise ConnectionError(f"the run was {mode}")
    return steps


def _require_accepted(folder: Path, run_id: str) -> None:
    """Raise if the server refused the run's history. Such a run finishes without an error, and only its log tells."""
    for log in folder.glob(f"run-*-{run_id}/logs/debug-internal.log"):
        if UPLOAD_REFUSED in log.read_bytes():
            raise ConnectionError(f"the server refused it; see {log}")
