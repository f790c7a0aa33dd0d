"""Packages: what they hold, how they are written, and the comparison, on a stand-in for the frameworks."""

import ast
import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import replace

import jsonschema
import mujoco
import pytest
import torch
from export_host import OWN_TERMS, Managers, unreviewed
from safetensors.torch import load_file, save_file

from envassay.commands.write_schemas import FOLDER as SCHEMAS
from envassay.export.checking import find_interpreter, judge_recording
from envassay.export.copies import SOURCE, imported
from envassay.export.destination import write_package
from envassay.export.package import build_package
from envassay.export.runtime import command_line, discrete, ppo_settings
from envassay.export.runtime.bundle import identifiers, open_bundle
from envassay.export.runtime.places import NotTheScene
from envassay.export.runtime.trials import Trials
from envassay.manifests.errors import InputError
from envassay.manifests.evidence.export import EXPORT_MANIFEST, FrameworkRun
from envassay.manifests.inputs.strategies import Curriculum
from envassay.manifests.record import sha256
from envassay.sim.mujoco_batch import BatchSim

pytestmark = pytest.mark.xdist_group("export")

NAME = "task_3_b_x_b_pick_oc_env_home_mjlab"
BOTH = "torch numpy mujoco mujoco_warp warp pydantic safetensors scipy"
NEVER_REACHED = ("sim.mujoco_", "mdp.pictures", "policies.onnx_actor")
"""A package has its own simulator, and refuses cameras and ONNX files."""
INSTALLED = {
    "mjlab": f"{BOTH} mjlab",
    "isaaclab": f"{BOTH} gymnasium isaaclab isaaclab_newton newton isaaclab_arena_environments",
}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unreviewed(tmp_path_factory.mktemp("export") / "project")


@pytest.fixture(scope="module")
def package(released):
    return build_package(released, "mjlab", substeps=1)


@pytest.fixture(scope="module")
def folder(package, tmp_path_factory):
    out = tmp_path_factory.mktemp("package")
    write_package(package, out)
    return out


@pytest.fixture(scope="module")
def bundle(folder):
    return open_bundle(folder / NAME / "generated")


@pytest.fixture(scope="module")
def recording(bundle, tmp_path_factory):
    out = tmp_path_factory.mktemp("recording")
    command_line.record(Trials(Managers(bundle), "policy"), out, 1, {})
    return out


def from_home(released, **changes):
    """Quicker to export, since no starts are recorded."""
    training = released.request.training.model_copy(update={"grasp_starts": 0})
    request = released.request.model_copy(update={"training": training, "curriculum": Curriculum()})
    return replace(released, request=request, **changes)


def failures(check):
    return {(gate.id, finding.check) for gate in check.gates for finding in gate.findings}


@pytest.mark.parametrize("target", ["mjlab", "isaaclab"])
def test_a_package_is_whole_and_bound_to_its_release(released, package, target):
    package = package if target == "mjlab" else build_package(from_home(released), target, substeps=1)
    manifest = json.loads(package.generated[EXPORT_MANIFEST])
    jsonschema.validate(manifest, json.loads((SCHEMAS / "export-manifest.schema.json").read_text()))
    others = {path: sha256(data) for path, data in package.generated.items() if path != EXPORT_MANIFEST}
    assert (manifest["release"], manifest["generated"]) == (released.digest, others)
    assert set(manifest["runtimes"].values()) == {"not_checked"}
    assert {"smoke", "train-seed-0", "evaluate"} <= set(manifest["commands"])
    assert ("Not run" in manifest["commands"].get("arena-zero-action", {}).get("note", "")) == (target == "isaaclab")
    project = tomllib.loads(package.generated["pyproject.toml"].decode())["project"]
    assert project["entry-points"] == {f"{target}.tasks": {manifest["package"]: f"{manifest['package']}.task"}}
    assert not any("envassay" in requirement for requirement in project["dependencies"])
    for path, data in (package.generated | package.starters).items():
        assert path.endswith("task.json") or (b"<b>" not in data and b"oc.env" not in data), path
        if path.endswith(".py") and "/project/" not in path:
            libraries = {name.partition(".")[0] for name in imported(ast.parse(data).body)}
            assert libraries <= {*sys.stdlib_module_names, *INSTALLED[target].split()}, path
            for node in (node for node in ast.walk(ast.parse(data)) if isinstance(node, ast.ImportFrom)):
                assert node.level or not node.module.startswith("envassay"), path
                if node.level and node.module and not node.module.startswith(NEVER_REACHED):
                    stem = "/".join([*path.split("/")[: -node.level], *node.module.split(".")])
                    assert {f"{stem}.py", f"{stem}/__init__.py"} & set(package.generated), (path, stem)


def test_the_terms_are_copies_of_ours(package):
    for source in (SOURCE / "terms").glob("*.py"):
        copy = package.generated[f"{NAME}/generated/envassay/terms/{source.name}"].decode()
        assert copy.replace("from ..", "from envassay.") == source.read_text()


@pytest.mark.long
def test_a_package_runs_the_users_terms_without_envassay(folder, bundle):
    script = f"""
import sys, torch
from envassay.sim.mujoco_batch import BatchSim
sys.modules.update(dict.fromkeys(name for name in sys.modules if name.split(".")[0] == "envassay"))
from {NAME}.generated.envassay.export.runtime import bundle, command_line
env = bundle.packaged().environment(BatchSim(bundle.packaged().blueprint.layout.model, 2, 1))
env.reset(3)
print(env.step(torch.ones(2, env.action_size)).reward_terms.tolist())
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    env = bundle.environment(BatchSim(bundle.blueprint.layout.model, 2, 1))
    env.reset(3)
    paid = env.step(torch.ones(2, env.action_size)).reward_terms
    assert json.loads(done.stdout) == paid.tolist() and paid[:, 1].abs().min() > 0


def test_a_zip_has_the_same_bytes_each_time_and_keeps_the_users_files(released, package, tmp_path):
    first, second = tmp_path / "first.zip", tmp_path / "other" / "second.ZIP"
    write_package(package, first)
    write_package(build_package(released, "mjlab", substeps=1), second)
    assert first.read_bytes() == second.read_bytes()
    with zipfile.ZipFile(first, "a") as archive:
        archive.writestr(f"{NAME}/notes.txt", "mine")
    write_package(package, first)
    assert zipfile.ZipFile(first).read(f"{NAME}/notes.txt") == b"mine"


def test_exporting_again_keeps_the_users_files_and_removes_stale_ones(package, folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    for name in ("custom.py", "more.py"):
        (out / NAME / name).write_text("# mine")
    gone = f"{NAME}/generated/project/mine.py"
    manifest = package.manifest.model_copy(
        update={"generated": {k: v for k, v in package.manifest.generated.items() if k != gone}}
    )
    files = {path: data for path, data in package.generated.items() if path != gone}
    kept = write_package(replace(package, manifest=manifest, generated=files), out)
    assert kept[f"{NAME}/custom.py"] == kept[f"{NAME}/more.py"] == b"# mine" and not (out / gone).exists()


def test_nothing_that_is_not_ours_is_overwritten(package, folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    (out / "README.md").write_text("mine")
    (tmp_path / "file").write_text("mine")
    (tmp_path / "file.zip").write_text("mine")
    for path, message in ((out, "has been edited"), (tmp_path, "is not an export"), (tmp_path / "file", "cannot be")):
        with pytest.raises(InputError, match=message):
            write_package(package, path)
    with pytest.raises(InputError, match="not a zip"):
        write_package(package, tmp_path / "file.zip")
    assert {path.read_text() for path in (out / "README.md", *tmp_path.glob("file*"))} == {"mine"}


def test_an_earlier_manifest_cannot_name_files_outside_the_folder(package, folder, tmp_path):
    out = shutil.copytree(folder, tmp_path / "out")
    (tmp_path / "outside").write_text("mine")
    (out / EXPORT_MANIFEST).write_bytes(
        package.manifest.model_copy(update={"generated": {"../outside": sha256(b"mine")}}).to_bytes()
    )
    with pytest.raises(InputError, match="is not an export"):
        write_package(package, out)
    assert (tmp_path / "outside").exists()


def test_what_a_target_cannot_express_is_refused_all_at_once(released):
    request = released.request
    scene = released.scene
    changes = {
        "training": request.training.model_copy(update={"strategy": "rl:sac"}),
        "curriculum": request.curriculum.model_copy(update={"tier": "replay"}),
    }
    scaled = scene.model_copy(update={"axes": (*scene.axes, scene.axes[0].model_copy(update={"name": "scale"}))})
    with pytest.raises(InputError, match=r"(?s)training.strategy.*curriculum.tier.*adaptation.*randomisation.scale"):
        build_package(
            replace(released, request=request.model_copy(update=changes), scene=scaled, adaptive=True), "mjlab", 2
        )


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("near.backends = ['mujoco']", "never skipped"),
        (
            "def later():\n    from envassay.probes.built.scoring import score",
            "mine.py: uses envassay.probes.built.scoring",
        ),
        ("def later():\n    envassay.verify('.')", "mine.py: uses envassay.verify"),
    ],
)
def test_a_term_that_could_not_run_there_is_refused(released, addition, message):
    code = {"mine.py": released.store.put(f"{OWN_TERMS}\n{addition}".encode())}
    with pytest.raises(InputError, match=message):
        build_package(from_home(released, rewards=released.rewards.model_copy(update={"code": code})), "mjlab", 2)


def test_a_faithful_framework_passes(released, bundle, recording):
    check = judge_recording(released, bundle, recording, "0" * 64)
    assert not failures(check) and check.runtimes == {"mjlab/mujoco-warp": "pass"}
    assert {"success", "time_out", "a swerve"} <= set(check.steps.endings) and check.steps.force_errors


def physics_verdict(released, substeps, folder):
    write_package(package := build_package(released, "mjlab", substeps), folder)
    bundle = open_bundle(folder / package.task.package / "generated")
    command_line.record(Trials(Managers(bundle), "policy"), folder, 1, {})
    return judge_recording(released, bundle, folder, "0" * 64).gates[2].verdict


@pytest.mark.slow
def test_a_grip_on_a_handle_agrees_only_with_the_discrete_step(tmp_path, monkeypatch):
    drawer = from_home(unreviewed(tmp_path / "project", "open", {"runtime.episode_seconds": 3}))
    assert physics_verdict(drawer, 1, tmp_path / "discrete") == "pass"
    monkeypatch.setattr(discrete.DiscreteStep, "load_joints", lambda self: None)
    assert physics_verdict(drawer, 1, tmp_path / "explicit") == "fail"


@pytest.mark.long
def test_two_substeps_of_the_frameworks_own_integrator_serve_a_pick(released, tmp_path):
    assert physics_verdict(from_home(released), 2, tmp_path / "package") == "pass"


def test_differences_planted_in_the_steps_are_each_found(released, bundle, recording, tmp_path):
    folder = shutil.copytree(recording, tmp_path / "recording")
    trace = load_file(folder / command_line.TRACE)
    layout = bundle.blueprint.layout
    trace["reward"][5, 3] += 0.01
    trace["truncated"][trace["truncated"][:, -1].int().argmax(), -1] = False
    trace["costs"][2, 1, 0] = float("nan")
    trace["next/policy"][9, 2, 0] += 0.005
    trace["next/geom_friction"][:, 4] *= 1.01
    trace["pose"][..., layout.robot_qpos[0]] += 0.005
    trace["readings"][..., layout.touch_sensors[layout.pairs.index(("object", "table"))] + 3] *= -1
    trace["readings"][..., layout.touch_sensors[layout.pairs.index(("robot/left_finger", "object"))]] = 0
    save_file(trace, folder / command_line.TRACE)
    run = FrameworkRun.model_validate_json((folder / command_line.RUN).read_bytes())
    worse = {"oracle": ("failure", *run.oracle[1:]), "health": run.health.model_copy(update={"flags": {"nefc": 1}})}
    (folder / command_line.RUN).write_bytes(run.model_copy(update=worse).to_bytes())
    limits = released.request.thresholds.model_copy(update={"min_success_iqm": 0.8})
    won = {0: released.played[0].model_copy(update={"outcomes": ("success",) * 16})}
    strict = replace(released, played=won, request=released.request.model_copy(update={"thresholds": limits}))
    check = judge_recording(strict, bundle, folder, "0" * 64)
    terms = ("reward", "truncated", "costs", "observations.policy.offset", "the randomised geom_friction")
    assert failures(check) >= {("export-terms", name) for name in terms}
    assert failures(check) >= {("export-physics", name) for name in ("step", "contact", "force", "health")}
    assert failures(check) >= {("export-success", "oracle"), ("export-success", "policies")}
    assert check.runtimes == {"mjlab/mujoco-warp": "fail"} and check.gates[0].verdict == "pass"


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda spec: setattr(spec.body("robot/elbow"), "mass", 0.7), "mass of robot/elbow"),
        (lambda spec: setattr(spec.body("robot/wrist"), "pos", (0, 0.001, 0.15)), "pose of robot/wrist"),
        (lambda spec: setattr(spec.geom("object/object:0"), "size", (0.025, 0.021, 0.025)), "shape of object:0"),
        (lambda spec: setattr(spec.geom("table"), "priority", 0), "priority of table"),
        (lambda spec: setattr(spec.joint("robot/waist"), "actgravcomp", False), "actgravcomp of robot/waist"),
        (lambda spec: setattr(spec.actuators[0], "forcerange", (-90, 90)), "force limit of robot/servo:waist"),
        (lambda spec: spec.delete(spec.equalities[0]), "other equalities"),
        (lambda spec: spec.delete(spec.excludes[0]), "collision partners"),
        (lambda spec: spec.worldbody.add_geom(size=(0.1, 0, 0)), "number of colliders"),
        (lambda spec: setattr(spec.option, "cone", mujoco.mjtCone.mjCONE_PYRAMIDAL), "friction cone"),
    ],
)
def test_a_different_model_fails_and_does_not_start(released, bundle, tmp_path, edit, named):
    command_line.record(Trials(Managers(bundle, 1, edit), "policy"), tmp_path, 1, {})
    model, *others = judge_recording(released, bundle, tmp_path, "0" * 64).gates
    assert model.verdict == "fail" and any(named in finding.message for finding in model.findings)
    assert {gate.verdict for gate in others} == {"not_checked"}
    with pytest.raises(NotTheScene):
        Managers(bundle, 1, edit, same_model=True)


def test_torchs_seed_decides_the_episodes(bundle):
    env = Managers(bundle, 2, same_model=True)
    seen = []
    for seed in (1, 2, 1):
        torch.manual_seed(seed)
        seen.append(env.reset()[0]["critic"])
    assert torch.equal(seen[0], seen[2]) and not torch.equal(seen[0], seen[1])


def test_the_trainers_get_our_ppo_constants():
    from envassay.learning import networks, ppo

    assert (ppo.MINI_BATCHES, networks.INITIAL_LOG_STD) == (ppo_settings.MINI_BATCHES, ppo_settings.INITIAL_LOG_STD)


def test_names_become_distinct_identifiers():
    assert identifiers(["a b", "a-b", "${x}", "3", "é"]) == ["a_b", "a_b_again", "x", "term_3", "term_"]


@pytest.mark.parametrize(("python", "message"), [("no-such-python", "not a program"), (sys.executable, "lacks mjlab")])
def test_an_interpreter_without_the_framework_is_bad_input(python, message):
    with pytest.raises(InputError, match=message):
        find_interpreter(python, "mjlab")
