"""The packages of a built project's objects. The first has records of its own, and the others share theirs."""

from envassay.manifests.evidence.asset import AssetEvidence, FurtherEvidence
from envassay.manifests.inputs import folders
from envassay.manifests.inputs.design import AssetFiles, FurtherFiles
from envassay.manifests.store.ledger import Ledger


def packages_of(ledger: Ledger) -> dict[str, AssetFiles]:
    """Give each package by its folder in a release's copy of the project."""
    first = ledger.find(AssetFiles)
    further = ledger.find(FurtherFiles)
    packages = {folders.ASSET: first} if first else {}
    for number, package in enumerate(further.packages.values() if further else ()):
        packages[folders.further_package(number)] = package
    return packages


def evidence_of(ledger: Ledger) -> list[AssetEvidence]:
    first = ledger.find(AssetEvidence)
    further = ledger.find(FurtherEvidence)
    return [*([first] if first else []), *(further.objects.values() if further else ())]


def asset_records(ledger: Ledger) -> list[str]:
    return [kind.__name__ for kind in (AssetEvidence, FurtherEvidence) if ledger.find(kind)]
