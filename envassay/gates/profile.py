"""An external environment is released under the profile that fits it, so that hiding a simulator gains nothing."""

from collections.abc import Iterator

from envassay.gates.findings import equal, expect
from envassay.gates.gate import STOPPED, NotChecked, gate
from envassay.manifests.evidence.survey import Survey
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.external import ExternalRequest
from envassay.manifests.store.conditions import external


@gate("profile", rank=15, since=2, on=external)
def profile(request: ExternalRequest, survey: Survey) -> Iterator[Finding]:
    about = survey.evidence.description
    if about is None:
        raise NotChecked(STOPPED)
    readable = about.timestep is not None
    fitting = "external-physics" if readable else "external-opaque"
    yield equal(
        "profile",
        "The profile",
        request.profile,
        fitting,
        problem=f"The request says {request.profile}, but the simulator {'can' if readable else 'cannot'} be read.",
        fix=f"Set profile: {fitting}.",
    )
    if not readable:
        yield expect(
            "mujoco" not in about.versions,
            "hidden-simulator",
            "MuJoCo in the environment's process",
            "loaded" if "mujoco" in about.versions else "absent",
            "absent",
            problem="The environment loads MuJoCo, but its state cannot be reached, so its physics would go unchecked.",
            fix="Hold the mujoco.MjData that it steps as an attribute, in this process.",
            doubtful=True,
            about=["mujoco"],
        )
