"""A package's Isaac Sim report: checked and recorded, but never evidence for one of our backends."""

import posixpath
from dataclasses import dataclass
from urllib.parse import unquote

from envassay.manifests.evidence.asset import Disagreement, ForeignRuntime, Seal
from envassay.manifests.inputs.reading import load_json, validate
from envassay.upstream.formats import SIMREADY, IsaacEvidence, SimreadyManifest, manifest_path
from envassay.upstream.reading.files import PackageFiles, is_absolute
from envassay.upstream.seals import ISAAC, check_seal

_USUAL_PATH = "reports/isaac-load-check.json"
_REWRITTEN_ON_IMPORT = "evidence/asset-package-evidence.json"


@dataclass(frozen=True)
class IsaacReport:
    runtime: ForeignRuntime
    seal: Seal
    disagreements: tuple[Disagreement, ...]
    rewritten: frozenset[str]
    """Files that upstream rewrites when it imports a passing report, after their digests were recorded."""


def read_isaac_report(files: PackageFiles, simready: SimreadyManifest, usd_root: str) -> IsaacReport | None:
    link = simready.simready_conformance.runtime_validation
    recorded = link.report_path or simready.isaac_sim_load_check.report_path or _USUAL_PATH
    path = files.inside(recorded, manifest_path(SIMREADY), "simready_conformance.runtime_validation.report_path")
    if link.report_sha256:
        files.compare(path, link.report_sha256, manifest_path(SIMREADY))
    # Upstream sets the path whether or not there is a report.
    if path not in files.digests:
        return None
    files.consume(path)
    raw = load_json(files.root / path)
    report = validate(files.root / path, raw, IsaacEvidence)
    seal = check_seal(ISAAC, raw, path)

    # The report may be on assets/ or on the copy in packaged/.
    labelled = is_absolute(report.usd_path) and report.usd_label.startswith("project:///")
    tested = unquote(report.usd_label.removeprefix("project:///")) if labelled else report.usd_path
    tested = files.inside(tested, path, "usd_path")
    folders = {posixpath.dirname(tested), posixpath.dirname(usd_root)}
    rewritten: set[str] = set()
    if report.status == "pass" and seal.state != "invalid":
        rewritten = {posixpath.join(folder, _REWRITTEN_ON_IMPORT) for folder in folders} & files.digests.keys()

    files.compare(tested, report.usd_sha256, path)
    for index, entry in enumerate(report.package_inventory):
        listed = posixpath.join(posixpath.dirname(tested), entry.path)
        listed = files.inside(listed, path, f"package_inventory.{index}.path")
        if listed not in rewritten:
            files.compare(listed, entry.sha256, path)

    engine = report.runtime_identity.physics_backend
    runtime = ForeignRuntime(engine=engine, status=report.status, physics_dt=report.physics_dt, path=path)
    return IsaacReport(runtime, seal, _time_step_disagreements(report, path), frozenset(rewritten))


def _time_step_disagreements(report: IsaacEvidence, path: str) -> tuple[Disagreement, ...]:
    stated = report.physics_dt
    used = report.validation_parameters.physics_dt
    if stated == used:
        return ()
    message = f"{path} gives physics_dt as {stated:g} s, but as {used:g} s in validation_parameters"
    return (Disagreement(field="physics_dt", message=message, recorded=stated, found=used),)
