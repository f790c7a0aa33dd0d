"""An invented whole scene with something of each kind that an export has to take apart and join again."""

import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_scene_project

JOINS = """
  <tendon>
    <spatial name="leash" stiffness="0.5" springlength="0.1"><site site="post"/><site site="collar"/></spatial>
  </tendon>
  <equality><connect site1="hook" site2="eye"/></equality>
  <contact><exclude body1="bench" body2="bob"/></contact>
  <sensor>
    <tendonpos name="leash length" tendon="leash"/>
    <framepos name="cube from hand" objtype="body" objname="cube" reftype="xbody" refname="arm/palm"/>
  </sensor>
"""
"""Each of these reaches from one entity to another, or to the scenery."""
SCENE = """
<mujoco model="workshop">
  <option integrator="implicitfast" cone="elliptic" impratio="10" timestep="0.005" gravity="0 0 -9.7"/>
  <asset>
    <model name="arm" file="arm.xml"/>
    <mesh name="wedge" vertex="0 0 0  0.1 0 0  0 0.1 0  0 0 0.05"/>
  </asset>
  <default>
    <geom friction="0.7"/>
    <default class="furniture"><geom type="box" friction="0.9"/></default>
  </default>
  <worldbody>
    <geom type="plane" size="2 2 0.1"/>
    <camera pos="1 1 1" mode="targetbody" target="cube"/>
    <body name="bench" pos="0.55 0 0.02" childclass="furniture">
      <geom size="0.25 0.4 0.02"/>
      <geom type="mesh" mesh="wedge" pos="0.1 0.25 0.02"/>
      <site name="post" pos="0.2 -0.3 0.1"/>
    </body>
    <body name="base" pos="0 0 0.04">
      <attach model="arm" body="base" prefix="arm/"/>
    </body>
    <body name="cube" pos="0.5 0 0.06">
      <freejoint/>
      <geom type="box" size="0.02 0.02 0.02" mass="0.05"/>
      <site name="imu" pos="0.01 0 0.01" euler="0 20 30"/>
    </body>
    <frame name="corner" pos="0.6 -0.3 0">
      <body name="terrain" pos="0 0 0.07">
        <freejoint/>
        <geom type="box" size="0.03 0.03 0.03" mass="0.2"/>
        <site name="collar" pos="0 0 0.03"/>
      </body>
    </frame>
    <body name="bob" pos="-0.6 0.5 0.26">
      <joint type="ball" damping="0.01"/>
      <geom type="capsule" size="0.01" fromto="0 0 0 0.1 0 -0.2"/>
      <site name="hook" pos="0.1 0 -0.2"/>
    </body>
    <body name="tag" pos="-0.5 0.5 0.01">
      <freejoint/>
      <geom size="0.01" mass="0.02"/>
      <site name="eye" pos="0 0 0.05"/>
    </body>
  </worldbody>
  <sensor>
    <gyro name="gyro" site="imu"/>
    <velocimeter name="speed" site="imu"/>
    <accelerometer name="acceleration" site="imu"/>
    <framequat name="attitude" objtype="site" objname="imu"/>
    <framezaxis name="pointing" objtype="xbody" objname="arm/palm"/>
    <frameangvel name="turning" objtype="body" objname="arm/palm"/>
  </sensor>
  {additions}
</mujoco>
"""


def workshop_project(folder: Path, additions: str = JOINS, request: Mapping[str, object] | None = None) -> Path:
    """Draft and attest a project that picks the cube. `additions` are further sections of the MJCF."""
    source = folder / "source"
    source.mkdir(parents=True)
    shutil.copyfile(str(files("envassay.examples") / "arm.xml"), source / "arm.xml")
    (source / "workshop.xml").write_text(SCENE.format(additions=additions))
    project = folder / "project"
    draft_scene_project(project, source / "workshop.xml", "pick", ["cube"])
    update_yaml(project / "measurements.yaml", {"accept_proposals": True})
    update_yaml(project / "request.yaml", {"runtime.backends": ["mujoco"], "runtime.episode_seconds": 3})
    update_yaml(project / "request.yaml", dict(request or {}))
    attest_project(project, "tests")
    return project
