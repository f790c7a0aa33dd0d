"""One stage for one backend or seed: its inputs, its key in the store, and running it."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args, get_origin

import envassay
from envassay.manifests.ledger import Ledger, Scope
from envassay.manifests.record import Backend, Record, canonical_json, file_sha256, sha256
from envassay.manifests.store import Store
from envassay.pipeline import graph
from envassay.pipeline.progress import Progress
from envassay.pipeline.project import Project
from envassay.sim.identity import has_cuda
from envassay.stages.stage import Job, Stage

LIBRARIES = ("mujoco", "mujoco-warp", "warp-lang", "torch", "skrl", "numpy", "scipy", "trimesh", "usd-core")


@cache
def software_digest() -> str:
    root = Path(envassay.__file__).parent
    files = sorted(path for pattern in ("*.py", "*.j2") for path in root.rglob(pattern))
    source = {path.relative_to(root).as_posix(): file_sha256(path) for path in files}
    return sha256(canonical_json([source, {name: version(name) for name in LIBRARIES}]))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Work:
    """Everything that a worker process needs, and nothing that the key does not cover."""

    stage_name: str
    scope: Scope
    inputs: tuple[Any, ...]
    key: str
    backend: Backend
    first_backend: Backend
    out: Path
    asset_folder: str

    @property
    def label(self) -> str:
        return label(self.stage_name, self.scope)

    def run(self) -> float:
        """Registers the result in the store, and returns the seconds it took."""
        started, store, progress = time.monotonic(), Store(self.out / "store"), Progress(self.label)
        seed = self.scope if isinstance(self.scope, int) else 0
        job = Job(store, self.backend, self.first_backend, seed, self.out, self.asset_folder, cores(), progress.update)
        progress.say("started")
        store.register(self.key, graph.BY_NAME[self.stage_name].function(job, *self.inputs))
        seconds = time.monotonic() - started
        progress.say(f"done in {seconds:.1f} s")
        return seconds


def label(stage_name: str, scope: Scope) -> str:
    return stage_name if scope is None else f"{stage_name}:{scope}"


def scopes(stage: Stage, ledger: Ledger) -> Iterator[Scope]:
    backends = ledger.backends
    each = {"backend": backends, "other backend": backends[1:], "seed": ledger.request.runtime.seeds}
    yield from each.get(stage.per, (None,))


def prepare(project: Project, stage: Stage, scope: Scope) -> Work | None:
    """None while an input is missing, or when the stage's own condition does not hold."""
    ledger, inputs, digests = project.ledger, list[Any](), list[Any]()
    for hint in stage.inputs:
        if hint is Ledger:
            inputs.append(ledger)
            digests.append(ledger.content_digest())
            continue
        many = get_origin(hint) is list
        kind: type[Record] = get_args(hint)[0] if many else hint
        found = [ledger.find(kind, each) for each in (ledger.request.runtime.seeds if many else (scope,))]
        if not all(found):
            return None
        inputs.append(found if many else found[0])
        digests.append([record.content_digest() for record in found if record])
    if stage.when and not stage.when(ledger, scope):
        return None
    first = ledger.backends[0]
    backend = next((name for name in ledger.backends if name == scope), first)
    engines = {"project": [], "other backend": [first, backend]}.get(stage.per, [backend])
    on_gpu = "mujoco-warp" in engines and has_cuda()
    key = sha256(canonical_json([stage.name, scope, engines, on_gpu, digests, software_digest()]))
    return Work(stage.name, scope, tuple(inputs), key, backend, first, project.out, str(project.asset_folder))
