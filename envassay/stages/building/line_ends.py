"""Finds which of the files that miss their digests have only had their line ends converted."""

from collections.abc import Mapping

from envassay.manifests.evidence.asset import CHECKSUMS_PATH, AssetEvidence
from envassay.manifests.inputs.design import AssetFiles, Attested
from envassay.manifests.inputs.line_ends import differs_only_in_line_ends
from envassay.manifests.inputs.robot import ConvertedFiles
from envassay.manifests.store.ledger import Ledger, Scope
from envassay.stages.stage import Job, stage


def _changed_in_asset(asset: AssetEvidence | None, package: AssetFiles | None, attested: Attested) -> dict[str, str]:
    """Give the recorded digest of each file of the asset that now has another."""
    if not (asset and package):
        return {}
    recorded = {file.path: file.recorded for file in asset.mismatches if file.recorded}
    if attested.attestation and attested.attestation.asset_checksums:
        recorded[CHECKSUMS_PATH] = attested.attestation.asset_checksums
    return _changed(recorded, package.files)


def _changed_in_robot(attested: Attested) -> dict[str, str]:
    return _changed(attested.attestation.robot_files if attested.attestation else {}, attested.robot_files)


def _changed(recorded: Mapping[str, str], found: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in recorded.items() if found.get(name, digest) != digest}


def _any_changed(ledger: Ledger, _: Scope) -> bool:
    attested = ledger.require(Attested)
    in_asset = _changed_in_asset(ledger.find(AssetEvidence), ledger.find(AssetFiles), attested)
    return bool(in_asset or _changed_in_robot(attested))


@stage("line-ends", when=_any_changed)
def line_ends(job: Job, asset: AssetEvidence | None, package: AssetFiles | None, attested: Attested) -> ConvertedFiles:
    def converted(recorded: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
        # The robot's two records count by their meaning, so the store has no file under their digests.
        stored = [name for name in sorted(recorded) if job.store.holds(found[name])]
        return [name for name in stored if differs_only_in_line_ends(job.store.get(found[name]), recorded[name])]

    return ConvertedFiles(
        asset=converted(_changed_in_asset(asset, package, attested), package.files if package else {}),
        robot=converted(_changed_in_robot(attested), attested.robot_files),
    )
