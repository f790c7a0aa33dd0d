"""Reads each asset package and checks its digests, seals and USD."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, FurtherEvidence
from envassay.manifests.inputs.design import AssetFiles, FurtherFiles
from envassay.manifests.store.conditions import with_asset, with_further_objects
from envassay.stages.stage import Job, stage

if TYPE_CHECKING:
    from envassay.assets.model import AssetModel


@contextmanager
def opened(job: Job, files: Mapping[str, str], shown_as: str) -> Iterator[Path]:
    """Check the package out, so that its errors name the user's own folder."""
    with job.store.checkout(files) as folder:
        try:
            yield folder
        except InputError as error:
            file, message = (text.replace(str(folder), shown_as) for text in (error.file, error.message))
            raise InputError(file, error.field, message) from None


def asset_model(job: Job, package: AssetFiles, evidence: AssetEvidence, shown_as: str = "") -> "AssetModel":
    from envassay.assets.importers.usd.read import read_usd

    with opened(job, package.files, shown_as or job.asset_folder) as folder:
        return read_usd(folder / evidence.usd_root, within=folder)


@stage("intake", on=with_asset)
def intake(job: Job, package: AssetFiles) -> AssetEvidence:
    return _inspected(job, package, job.asset_folder)


@stage("further-intake", on=with_further_objects)
def further_intake(job: Job, further: FurtherFiles) -> FurtherEvidence:
    packages = further.packages.items()
    return FurtherEvidence(objects={name: _inspected(job, each, shown_name(name)) for name, each in packages})


def shown_name(entity: str) -> str:
    return f"the package of {entity}"


def _inspected(job: Job, package: AssetFiles, shown_as: str) -> AssetEvidence:
    from envassay.upstream.reading.usd_check import inspect_package
    from envassay.upstream.writing.attest import vouched_for

    with opened(job, package.files, shown_as) as folder:
        evidence = inspect_package(folder)
        if not evidence.origins or evidence.mismatches:
            return evidence
        return evidence.model_copy(update={"vouched": vouched_for(folder)})
