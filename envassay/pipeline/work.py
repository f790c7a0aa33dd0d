"""One stage for one backend or seed: its inputs, its key in the store, and running it."""

import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args, get_origin

import envassay
from envassay.manifests.evidence.simulation import REFERENCE_BACKEND
from envassay.manifests.record import Backend, Record, canonical_json, file_sha256, sha256
from envassay.manifests.store.ledger import Ledger, Scope, record_name
from envassay.manifests.store.objects import Store
from envassay.pipeline import graph
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.pipeline.user_code.watched_code import watched_code
from envassay.sim.identity import has_cuda
from envassay.stages.stage import Job, Stage

LIBRARIES = ("mujoco", "mujoco-warp", "warp-lang", "torch", "skrl", "numpy", "scipy", "trimesh", "usd-core")
MOST_WORKERS = 8
# Torch's seed and W&B belong to a whole process, and a cluster's worker may have several threads.
_one_at_a_time = threading.Lock()


@cache
def software_digest() -> str:
    root = Path(envassay.__file__).parent
    files = sorted(path for pattern in ("*.py", "*.j2", "*.css", "*.js") for path in root.rglob(pattern))
    source = {path.relative_to(root).as_posix(): file_sha256(path) for path in files}
    return sha256(canonical_json([source, {name: version(name) for name in LIBRARIES}]))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers_for(seeds: int) -> int:
    """Choose how many stages run at once: one a core, or more if the last seeds would leave cores idle.

    Five seeds on two cores take three turns with two workers, and two and a half with three.
    """
    count = min(cores(), MOST_WORKERS)
    while seeds > count and 0 < seeds % count < cores() and count < MOST_WORKERS:
        count += 1
    return count


@dataclass(frozen=True)
class Work:
    """Everything that a worker process needs, and nothing that could change the result but is not in the key."""

    stage_id: str
    scope: Scope
    inputs: tuple[Any, ...]
    reads: dict[str, str]
    """The inputs' digests, by name."""
    key: str
    backend: Backend
    gpu: bool | None
    """None for a stage that does not use MuJoCo Warp."""
    software: str
    folder: Path
    out: Path
    asset_folder: str
    project_name: str

    @property
    def stage(self) -> Stage:
        return graph.BY_ID[self.stage_id]

    @property
    def stage_name(self) -> str:
        return self.stage.name

    @property
    def label(self) -> str:
        return label(self.stage_name, self.scope)

    def run(self) -> float:
        """Run the stage, register its result in the store, and return the seconds that it took."""
        from envassay.sim.torch_settings import isolated_torch

        self._refuse_other_machine()
        with _one_at_a_time, isolated_torch():
            return self._run()

    def _refuse_other_machine(self) -> None:
        """Refuse a worker on which the result would be stored under a key that does not describe it."""
        if software_digest() != self.software:
            raise RuntimeError("a worker has another version of envassay or of its libraries than the run has")
        if not (self.out / "store").is_dir():
            raise RuntimeError(f"a worker cannot see {self.out}; the project has to be on storage that all share")
        if self.gpu is not None and self.gpu != has_cuda():
            problem = "declares a GPU but cannot use one" if self.gpu else "has a GPU but does not declare it"
            fix = "start exactly those with `--resources GPU=1` on which `envassay doctor` chooses a GPU"
            raise RuntimeError(f"a worker {problem}; {fix}")

    def _run(self) -> float:
        started = time.monotonic()
        store = Store(self.out / "store")
        progress = Progress(self.label)
        seed = self.scope if isinstance(self.scope, int) else 0
        checkpoint = store.root / "checkpoints" / self.key
        job = Job(
            store=store,
            backend=self.backend,
            seed=seed,
            label=self.label,
            folder=self.folder,
            out=self.out,
            asset_folder=self.asset_folder,
            project_name=self.project_name,
            threads=cores(),
            report=progress.update,
            checkpoint=checkpoint,
        )
        progress.say("started")
        with watched_code(self.label):
            record = self.stage.function(job, *self.inputs)
        store.register(self.key, record)
        checkpoint.unlink(missing_ok=True)
        seconds = time.monotonic() - started
        progress.say(f"done in {seconds:.1f} s")
        return seconds


def label(stage_name: str, scope: Scope) -> str:
    return stage_name if scope is None else f"{stage_name}:{scope}"


def scopes(stage: Stage, ledger: Ledger) -> Iterator[Scope]:
    if not stage.on(ledger):
        return
    backends = ledger.backends
    others = tuple(backend for backend in backends if backend != REFERENCE_BACKEND)
    each = {"backend": backends, "other backend": others, "seed": ledger.seeds}
    yield from each.get(stage.per, (None,))


def needs(stage: Stage, scope: Scope, ledger: Ledger) -> Iterator[tuple[type[Record], Scope]]:
    """List each record that a stage names, with the scope in which it is looked for."""
    for hint in stage.inputs:
        if get_origin(hint) is list:
            yield from ((get_args(hint)[0], seed) for seed in ledger.seeds)
        elif get_origin(hint):
            kind = get_args(hint)[0]
            is_coming = any(other.output is kind and other.on(ledger) for other in graph.BY_ID.values())
            if is_coming or ledger.find(kind, scope):
                yield kind, scope
        elif hint is not Ledger:
            yield hint, scope


def prepare(project: Project, stage: Stage, scope: Scope) -> Work | None:
    """Key a stage by its inputs. Return None while one is missing, or if the stage's own condition does not hold."""
    ledger = project.ledger
    reads = dict(sorted(ledger.digests.items())) if Ledger in stage.inputs else {}
    for kind, each in needs(stage, scope, ledger):
        name = next((name for name in (record_name(kind, each), record_name(kind)) if name in ledger.digests), None)
        if name is None:
            return None
        reads[name] = ledger.digests[name]
    if stage.when and not stage.when(ledger, scope):
        return None
    first = next(iter(ledger.backends), REFERENCE_BACKEND)
    backend = next((name for name in ledger.backends if name == scope), first)
    engines = {"project": [], "other backend": [REFERENCE_BACKEND, backend]}.get(stage.per, [backend])
    gpu = project.gpu if "mujoco-warp" in engines else None
    return Work(
        stage_id=stage.id,
        scope=scope,
        inputs=tuple(_argument(hint, scope, ledger) for hint in stage.inputs),
        reads=reads,
        key=sha256(canonical_json([stage.id, scope, engines, gpu, list(reads.values()), software_digest()])),
        backend=backend,
        gpu=gpu,
        software=software_digest(),
        folder=project.folder.absolute(),
        out=project.out.absolute(),
        asset_folder=str(project.asset_folder),
        project_name=ledger.settings.name,
    )


def _argument(hint: Any, scope: Scope, ledger: Ledger) -> Any:
    if get_origin(hint) is list:
        return [ledger.require(get_args(hint)[0], seed) for seed in ledger.seeds]
    if get_origin(hint):
        return ledger.find(get_args(hint)[0], scope)
    return ledger if hint is Ledger else ledger.require(hint, scope)
