"""One W&B run for a seed, offline unless the request says otherwise."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from envassay.manifests.learning import WandbPlan


@contextmanager
def tracked_run(plan: WandbPlan, seed: int, config: Mapping[str, Any], out: Path) -> Iterator[Any]:
    folder = out / "wandb"
    folder.mkdir(parents=True, exist_ok=True)
    # These must be set before the import, which starts the error reporter.
    os.environ.update(WANDB_MODE=plan.status, WANDB_ERROR_REPORTING="false", WANDB_SILENT="true")
    os.environ.update({f"WANDB_{name}_DIR": str(folder) for name in ("CACHE", "DATA", "ARTIFACT")})
    import wandb

    settings = wandb.Settings(
        x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True, disable_git=True, console="off"
    )
    try:
        with wandb.init(
            mode=plan.status,
            project=plan.project,
            entity=plan.entity,
            group=plan.group,
            name=f"seed-{seed}",
            config=dict(config),
            dir=out,
            settings=settings,
            reinit="create_new",
        ) as run:
            yield run
    finally:
        wandb.teardown()
