"""Reads the asset package and checks its digests, seals and USD."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.inputs.design import AssetFiles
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


def asset_model(job: Job, package: AssetFiles, evidence: AssetEvidence) -> "AssetModel":
    from envassay.assets.importers.usd.read import read_usd

    with opened(job, package.files, job.asset_folder) as folder:
        return read_usd(folder / evidence.usd_root, within=folder)


@stage("intake")
def intake(job: Job, package: AssetFiles) -> AssetEvidence:
    from envassay.upstream.reading.usd_check import inspect_package
    from envassay.upstream.writing.attest import vouched_for

    with opened(job, package.files, job.asset_folder) as folder:
        evidence = inspect_package(folder)
        if not evidence.origins or evidence.mismatches:
            return evidence
        return evidence.model_copy(update={"vouched": vouched_for(folder)})
