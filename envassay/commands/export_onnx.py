"""Exports a release's policy as ONNX, and checks it by playing the held-out episodes again."""

from pathlib import Path

from envassay.commands.export import Exported, require_outside, unverified
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.deployment import CHECK, CONTRACT, GRAPH, SCENE, VECTORS, OnnxCheck, PolicyContract
from envassay.manifests.inputs.reading import read_json
from envassay.manifests.record import file_sha256
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.outcome import all_promote
from envassay.pipeline.progress import Progress
from envassay.release.verification import verify

FILES = (GRAPH, CONTRACT, VECTORS, SCENE)


def export_onnx(release: Path, out: Path | None, signers: Path | None, seed: int | None, recheck: bool) -> Exported:
    verified = verify(release, signers)
    if verified.status == "blocked":
        return unverified(release, verified.problems)

    from envassay.export.deployable.checking import check_export
    from envassay.export.deployable.files import chosen_seed, exported_files
    from envassay.export.released import read_release
    from envassay.pipeline.user_code.watched_code import watched_code
    from envassay.sim.torch_settings import isolated_torch

    released = read_release(release)
    out = out or Path(f"{release.resolve().name}-onnx")
    require_outside(release, out)
    progress = Progress("export")
    with isolated_torch(), watched_code("export"):
        if recheck:
            files = _read(out)
            seed = chosen_seed(released, read_json(out / CONTRACT, PolicyContract).seed)
        else:
            _require_replaceable(out)
            seed = chosen_seed(released, seed)
            progress.say(f"tracing the policy of seed {seed}")
            files = exported_files(released, seed)
        check, files = check_export(released, seed, files, progress.update)
    _write(out, {CHECK: check.to_bytes()} if recheck else files | {CHECK: check.to_bytes()})
    status = "passed" if all_promote(check.gates) else "blocked"
    notes = [*verified.notes, f"Export: {out}"]
    if run := check.run:
        counts = [outcomes.count("success") for outcomes in (run.outcomes, released.played[seed].outcomes)]
        notes.append(
            f"Seed {seed} succeeds in {counts[0]} of {len(run.outcomes)} episodes, and in the release in {counts[1]}."
        )
        if run.supplied:
            notes.append(f"Plain MuJoCo has no recipe for {', '.join(run.supplied)}, which envassay's sensors gave.")
    return Exported(
        status=status,
        gates=check.gates,
        release=str(release),
        report=str(out / CHECK),
        package=str(out),
        notes=notes,
        runtimes={"onnxruntime": "pass" if status == "passed" else "fail"},
    )


def _read(out: Path) -> dict[str, bytes]:
    if lacking := [name for name in FILES if not (out / name).is_file()]:
        raise InputError(out, None, f"is not an ONNX export: it lacks {', '.join(lacking)}")
    return {name: (out / name).read_bytes() for name in FILES}


def _require_replaceable(out: Path) -> None:
    """Refuse to overwrite a file that no export wrote, or that has been edited since."""
    if out.is_file() or out.suffix.lower() == ".zip":
        raise InputError(out, None, "should be a folder")
    check = read_json(out / CHECK, OnnxCheck) if (out / CHECK).exists() else None
    written = check.files if check and not check.contract.differences else {}
    for name in FILES:
        if (out / name).exists() and file_sha256(out / name) != written.get(name):
            fix = "Check it as it is with --recheck, or delete it and export again"
            raise InputError(out / name, None, f"is not as an export wrote it. {fix}")


def _write(out: Path, files: dict[str, bytes]) -> None:
    """Write the files. The check goes first: it names the others, and nothing runs until they all match it."""
    try:
        for name in sorted(set(files) & set(FILES)):
            (out / name).unlink(missing_ok=True)
        for name in sorted(files, key=lambda name: name != CHECK):
            write_atomically(out / name, files[name])
    except OSError as error:
        raise InputError(out, None, f"cannot be written: {error.strerror}") from None
