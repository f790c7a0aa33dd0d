"""Every file of a task package, in memory."""

from dataclasses import dataclass
from importlib.metadata import version
from shlex import join

import mujoco
from jinja2 import Environment, PackageLoader, StrictUndefined

from envassay.export.copies import copied_modules, left_behind
from envassay.export.portable import PortableScene, beyond_older_mujoco
from envassay.export.released import Released
from envassay.export.targets import FRAMEWORKS, contracts, differences, inexpressible
from envassay.export.task_record import data_files
from envassay.export.unsupported import unsupported
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.export import EXPORT_MANIFEST, ExportedTask, ExportManifest, Target
from envassay.manifests.record import sha256

OWN_REQUIREMENTS = ("pydantic>=2.12,<3", "safetensors>=0.6", "scipy>=1.15")
"""What the copied modules import besides torch, numpy and MuJoCo, which the framework pins."""


@dataclass(frozen=True)
class TaskPackage:
    task: ExportedTask
    manifest: ExportManifest
    generated: dict[str, bytes]
    """The generated files by path, the manifest among them."""
    starters: dict[str, bytes]
    """The user's files, as they begin."""


def build_package(released: Released, target: Target, substeps: int) -> TaskPackage:
    framework = FRAMEWORKS[target]
    mjcf = released.store.get(released.scene.mjcf).decode()
    portable = PortableScene(mjcf, released.scene)
    reasons = [
        *inexpressible(released, target),
        *beyond_older_mujoco(mjcf),
        *unsupported(portable, mujoco.MjModel.from_xml_string(mjcf), released.scene, target),
    ]
    _refuse(released, target, reasons)
    task, data, loaded = data_files(released, portable, target, substeps)
    copies = copied_modules(f"envassay.export.runtime.{name}" for name in ("command_line", *framework.modules))
    lacking = []
    for path in sorted(loaded):
        for name in left_behind(data[f"project/{path}"], copies):
            lacking.append(f"{path}: uses {name}, which a package does not carry")
    _refuse(released, target, lacking)

    commands = contracts(task)
    root = task.package
    templates = Environment(
        loader=PackageLoader("envassay.export"), undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )

    def render(name: str) -> bytes:
        """Render a template. Only names that were reduced to letters and digits reach one."""
        return (
            templates.get_template(f"{name}.jinja")
            .render(
                task=task,
                framework=framework,
                release=released.digest,
                requirements=(*framework.requires, *OWN_REQUIREMENTS),
                commands={name: join(contract.argv) for name, contract in commands.items()},
                differences=differences(task),
            )
            .encode()
        )

    modules = ["__init__.py", "__main__.py", "task.py"]
    if target == "isaaclab":
        modules.append("arena.py")
    files = {name: render(name) for name in ("pyproject.toml", "README.md")}
    files |= {f"{root}/{name}": render(name) for name in modules}
    files[f"{root}/generated/__init__.py"] = b""
    files |= {f"{root}/generated/{path}": content for path, content in data.items()}
    files |= {f"{root}/generated/envassay/{path}": content for path, content in copies.items()}
    manifest = ExportManifest(
        target=target,
        requires=framework.requires[0],
        task_id=task.task_id,
        package=root,
        release_id=released.id,
        release=released.digest,
        released_with=released.envassay_version,
        exported_with=version("envassay"),
        seeds=task.seeds,
        wandb_project=task.wandb_project,
        commands=commands,
        differences=differences(task),
        runtimes=dict.fromkeys((framework.runtime, *framework.other_runtimes), "not_checked"),
        generated={path: sha256(content) for path, content in sorted(files.items())},
    )
    files[EXPORT_MANIFEST] = manifest.to_bytes()
    return TaskPackage(task, manifest, files, {f"{root}/custom.py": render("custom.py")})


def _refuse(released: Released, target: Target, reasons: list[str]) -> None:
    if reasons:
        listed = "".join(f"\n  {reason}" for reason in reasons)
        raise InputError(released.id, None, f"cannot be exported to {target}, and nothing is ever dropped:{listed}")
