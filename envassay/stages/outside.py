"""What the stages of an external project share: running its environment, and making a stored policy act in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from envassay.manifests.evidence.learning import TrainedPolicy
from envassay.manifests.inputs.external import NetworkDesign, ProbeBudget, SubjectDesign
from envassay.manifests.inputs.objective import Reference
from envassay.stages.stage import Job

if TYPE_CHECKING:
    from envassay.subjects.external.subject import ExternalSubject


@contextmanager
def running(
    job: Job, design: SubjectDesign, gamma: float = 1.0, seed: int = 0, budget: ProbeBudget | None = None, log: str = ""
) -> Iterator["ExternalSubject"]:
    """Yield the environment, not yet built. A crash that no probe has caught stops the run, and names the log."""
    from envassay.subjects.external.connection import Broke
    from envassay.subjects.external.subject import ExternalSubject, Place
    from envassay.subjects.subject import Effort

    place = Place.of_project(job.folder, job.out, job.label + log)
    effort = Effort(seed, gamma, **dict(budget or ProbeBudget()))
    with ExternalSubject(design, place, effort, job.report, watch_files=True) as subject:
        try:
            yield subject
        except Broke as error:
            problem = f"during {job.label} it {error.account(subject.seed)} Its output is in {place.log}"
            raise subject.bad_input("target", problem) from None


def follow_policy(job: Job, subject: "ExternalSubject", trained: TrainedPolicy, network: NetworkDesign) -> None:
    from envassay.subjects.external.networks import follow_network, policy_columns

    key = f"checkpoints.{trained.seed}"
    if trained.strategy == "code":
        subject.follow_code(Reference(kind="policy", name=trained.source), key)
        return
    reference = Reference(kind="trained", name=trained.source or f"seed {trained.seed}")
    columns = policy_columns(subject, network.observations)
    try:
        follow_network(subject, reference, job.store.get(trained.policy), columns, trained.native_actions)
    except ValueError as error:
        raise subject.bad_input(key, str(error)) from None
