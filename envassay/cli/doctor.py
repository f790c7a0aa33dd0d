"""The command that examines this machine."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from envassay.cli.options import AsJson, BackendName, backend_names
from envassay.cli.output import finish, say

if TYPE_CHECKING:
    from envassay.commands.doctor import Diagnosis


def doctor(
    backend: Annotated[
        list[BackendName] | None, Option(help="Test this backend instead of the default one. Repeat it for several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say which simulator and device this machine will use, and test that they work."""
    from envassay.commands.doctor import diagnose

    diagnosis = diagnose(backend_names(backend))
    if not as_json:
        _show(diagnosis)
    finish(diagnosis, as_json)


def _show(diagnosis: "Diagnosis") -> None:
    say(f"Default backend: {diagnosis.backend}")
    say(f"Device: {diagnosis.device}")
    say(f"Why: {diagnosis.reason}")
    if diagnosis.fix:
        say(f"Fix: {diagnosis.fix}")
    if diagnosis.gpus:
        say(f"GPUs: {', '.join(diagnosis.gpus)}")
        say(f"CUDA graphs: {'yes' if diagnosis.graphs else 'no; kernels are launched one by one, which is slower'}")
    say(f"Versions: {', '.join(f'{name} {number}' for name, number in diagnosis.versions.items())}")
    say(f"Stepped: {', '.join(str(result.backend) for result in diagnosis.gates)}\n")
