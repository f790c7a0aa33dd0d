"""The asset alone on the table: drop it, let it settle, do it again, and read its numbers back."""

import mujoco
import numpy as np
import torch

from envassay.assets.model import AssetModel, Joint
from envassay.assets.scene import names
from envassay.assets.scene.table import body_name, lowest_point, table_and_asset
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.simulation import Health, LoadCheck, ReadBack
from envassay.manifests.inputs.design import LoadDesign
from envassay.manifests.record import Backend
from envassay.sim.backend import Sim, open_sim
from envassay.sim.identity import engine_versions

DROP_HEIGHT = 0.01
SETTLE_SECONDS = 2.0
OVERLAP_READING = 1
"""The column of `sensordata` that holds the deepest contact's distance, which is negative for an overlap."""
DROP_SCENARIO = "isaac_drop_smoke"
SWEEP_SCENARIO = "joint_sweep_and_limit_enforcement"


def check_load(asset: AssetModel, evidence: AssetEvidence, design: LoadDesign, backend: Backend) -> LoadCheck:
    assert evidence.mass and evidence.friction
    spec = table_and_asset(asset, evidence.mass.value, evidence.friction.value, design.dt)
    drop = 0.0 if asset.joints else DROP_HEIGHT  # an articulated asset is fixed in place
    root = spec.body(names.OBJECT)
    root.pos = (0, 0, drop - lowest_point(asset, np.array(design.quat)))
    root.quat = design.quat
    sim = open_sim(backend, spec.compile(), worlds=1, threads=1)
    model = sim.model
    steps = round(SETTLE_SECONDS / design.dt)

    ends = []
    for _ in range(2):
        _restart(sim)
        before = _centres_of_mass(sim)
        sim.step(steps)
        ends.append(_centres_of_mass(sim))
    clock = float(sim.read("time")[0])
    penetration = -float(sim.read("sensordata")[0, OVERLAP_READING])
    sim.step(1)
    speed = float((_centres_of_mass(sim) - ends[1]).norm(dim=-1).max()) / design.dt

    mass = float(sim.parameter("body_mass").sum())
    friction = sim.parameter("geom_friction")[0, 1:, 0]  # the sliding friction of every geom but the table
    read_backs = [
        ReadBack(name="time to settle", unit="s", recorded=steps * design.dt, measured=clock, tolerance=design.dt / 2),
        ReadBack(name="asset mass", unit="kg", recorded=evidence.mass.value, measured=mass, tolerance=1e-3 * mass),
        ReadBack(
            name="asset friction", unit="1", recorded=evidence.friction.value, measured=friction.max(), tolerance=1e-4
        ),
    ]
    recorded = {joint.name: joint.range for joint in evidence.joints}
    for joint in asset.joints:
        read_backs += _sweep(sim, asset, joint, recorded.get(joint.name), steps)
    ran = {DROP_SCENARIO: not asset.joints, SWEEP_SCENARIO: bool(asset.joints)}
    flags = dict(sim.faults())
    if not torch.stack(ends).isfinite().all():
        flags["not finite"] = 1
    return LoadCheck(
        backend=backend,
        health=Health(steps=0, flags=flags),
        versions=engine_versions(backend),
        dt=float(model.opt.timestep),
        asset=evidence.fingerprint,
        drop_height=drop,
        fall=float(before[0, 2] - ends[1][0, 2]),
        settle_steps=steps,
        settled_speed=speed,
        penetration=max(penetration, 0.0),
        repeat_error=float((ends[0] - ends[1]).norm(dim=-1).max()),
        read_backs=read_backs,
        scenarios={name: ran.get(name, False) for name in evidence.scenarios},
    )


def _centres_of_mass(sim: Sim) -> torch.Tensor:
    """Return a row for each body but the world's own, in metres."""
    return sim.read("xipos")[0, 1:]


def _restart(sim: Sim) -> None:
    sim.clear(torch.ones(1, dtype=torch.bool, device=sim.device))
    sim.forward()


def _sweep(sim: Sim, asset: AssetModel, joint: Joint, limits: tuple[float, float] | None, steps: int) -> list[ReadBack]:
    """Push the joint against each of its limits, and see where it stops."""
    if limits is None:
        return []
    model = sim.model
    unit = "rad" if joint.kind == "hinge" else "m"
    compiled = model.joint(f"{names.OBJECT}/{joint.name}")
    span = limits[1] - limits[0]
    dof = int(compiled.dofadr[0])
    seconds = steps * model.opt.timestep
    # Enough to cross the range in half the time against inertia, damping, the spring and the link's own weight.
    weight = model.body(body_name(asset, joint.child)).subtreemass[0] * abs(model.opt.gravity[2])
    effort = span * (8 * compiled.M0[0] / seconds**2 + 2 * np.ravel(compiled.damping)[0] / seconds)
    effort += 2 * span * np.ravel(compiled.stiffness)[0]
    vertical = abs(joint.axis[2])
    if compiled.type[0] == mujoco.mjtJoint.mjJNT_SLIDE:
        effort += weight * vertical
    else:
        effort += weight * np.sqrt(1 - vertical**2)
    found = []
    for side, sign, limit in (("lower", -1, limits[0]), ("upper", 1, limits[1])):
        _restart(sim)
        push = torch.zeros(1, model.nv, device=sim.device)
        push[0, dof] = sign * effort
        sim.write("qfrc_applied", push)
        sim.step(steps)
        stop = float(sim.read("qpos")[0, int(compiled.qposadr[0])])
        name = f"{side} stop of {joint.name}"
        found.append(ReadBack(name=name, unit=unit, recorded=limit, measured=stop, tolerance=0.01 * span))
    return found
