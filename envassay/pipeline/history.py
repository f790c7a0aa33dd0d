"""A project's finished runs, as numbered files in out/runs/."""

from datetime import UTC, datetime
from pathlib import Path

from envassay.manifests.evidence.release import Decision
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.signing.decisions import read_if_sound
from envassay.manifests.store.objects import write_atomically
from envassay.manifests.store.runs import RunRecord
from envassay.pipeline.runner import Runner
from envassay.pipeline.work import software_digest


def run_files(out: Path) -> list[Path]:
    """Newest first."""
    numbered = [path for path in (out / "runs").glob("*.json") if path.stem.isdecimal()]
    return sorted(numbered, key=lambda path: -int(path.stem))


def past_runs(out: Path, most: int | None = None) -> dict[Path, RunRecord]:
    """Newest first, without any that is damaged."""
    return {path: run for path in run_files(out)[:most] if (run := read_if_sound(path, RunRecord))}


def record_run(runner: Runner, command: str, status: str, results: list[GateResult]) -> None:
    """Record a finished command. A run that only repeats the last one leaves no file."""
    project = runner.project
    ledger = project.ledger
    store = project.store
    run = RunRecord(
        command=command,
        finished_at=datetime.now(UTC).replace(microsecond=0),
        status=status,
        evidence=ledger.content_digest(Decision),
        software=software_digest(),
        gpu=project.gpu,
        records={name: store.put(record.to_bytes()) for name, record in ledger.items()},
        stages={label: runner.prepared[label].key for label in sorted(runner.runs)},
        verdicts={result.label: result.verdict for result in results},
    )
    if not any(
        run == last.model_copy(update={"finished_at": run.finished_at}) for last in past_runs(project.out, 1).values()
    ):
        number = max((int(path.stem) for path in run_files(project.out)), default=0) + 1
        write_atomically(project.out / "runs" / f"{number:04}.json", run.to_bytes())
