"""A mistake in a user's files ends the command with exit code 2, and a message that names the file and the field."""

import sys
from importlib.resources import files

import pytest
import trimesh

from envassay.cli.main import main
from envassay.drafting.documents import update_yaml

EXAMPLE = files("envassay.examples")
ARM = (EXAMPLE / "arm.xml").read_text()
STAGE = '#usda 1.0\n(defaultPrim = "A"\nmetersPerUnit = 1\nupAxis = "Z")\n'
BODY = (
    STAGE + 'def Cube "A" (prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]) {\ndouble size = 0.05\n%s\n}'
)
BLOCK = '<mujoco><worldbody><body name="block"><freejoint/>%s<geom size=".02"/></body></worldbody></mujoco>'
LOST_MESH = ARM.replace("<worldbody>", '<asset><mesh name="m" file="%s"/></asset><worldbody>')


@pytest.fixture
def refused(monkeypatch, capfd):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["envassay", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        error = capfd.readouterr().err
        assert ended.value.code == 2 and "Traceback" not in error, error
        return error.splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("flag", "name", "content", "words"),
    [
        ("--robot", "arm.xml", LOST_MESH % "gone.stl", "mesh gone.stl: the file is missing"),
        ("--robot", "arm.xml", ARM[:1500], "is truncated"),
        ("--robot", "arm.xml", '<mujoco><include file="arm.xml"/></mujoco>', "include arm.xml: includes itself"),
        ("--asset", "a.stl", trimesh.creation.box((0.05,) * 3).export(file_type="stl")[:300], "truncated"),
        ("--asset", "a.stl", trimesh.creation.box((50,) * 3).export(file_type="stl"), "scale: the asset is 50 m"),
        ("--asset", "a.usda", STAGE + 'def Xform "A" (references = @a.usda@) {}', "/A"),
        ("--asset", "a.usda", STAGE + 'def Xform "A" (references = @gone.usda@) {}', "gone.usda"),
        ("--asset", "a.usda", BODY % "float physics:mass = -1", "physics:mass"),
        (
            "--asset",
            "a.usda",
            BODY % "float physics:mass = 1\npoint3f physics:centerOfMass = (0.03, 0, 0)",
            "not inside",
        ),
        ("--asset", "a.xml", BLOCK % '<inertial pos="0 0 0" mass="0" diaginertia="1 1 1"/>', "body block: its mass"),
        ("--asset", "a.xml", BLOCK % '<inertial pos="0 0 .03" mass="1" diaginertia="1 1 3"/>', "block: its centre"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_init_names_the_file_and_leaves_nothing_behind(refused, tmp_path, flag, name, content, words):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    given = {"--asset": EXAMPLE / "block.usda", "--robot": EXAMPLE / "arm.xml", flag: tmp_path / name}
    message = refused("init", tmp_path / "project", *(part for pair in given.items() for part in pair))
    assert message.startswith(f"error: {tmp_path / name}") and words in message
    assert not (tmp_path / "project").exists()


@pytest.mark.parametrize(
    ("command", "file", "changes", "words"),
    [
        ("check", "request.yaml", {"sucess": {}}, "request.yaml: sucess"),
        ("attest", "measurements.yaml", {"mass.value": 0}, "measurements.yaml: mass.value"),
        ("refine", "robot/embodiment.yaml", {"model": "../../arm.xml"}, "embodiment.yaml: model: leaves"),
        ("check", "robot/embodiment.yaml", {"gripper.driven": "none"}, "embodiment.yaml: gripper.driven"),
    ],
)
def test_a_mistake_in_a_project(refused, project, command, file, changes, words):
    update_yaml(project / file, changes)
    assert words in refused(command, project, *(["--by", "a test"] if command == "attest" else []))


def test_a_mesh_outside_the_project_is_not_read(refused, project):
    trimesh.creation.box((0.05,) * 3).export(project.parent / "outside.stl")
    (project / "robot" / "arm.xml").write_text(LOST_MESH % (project.parent / "outside.stl"))
    message = refused("check", project)
    assert "robot/arm.xml: mesh" in message and "lies outside robot" in message
