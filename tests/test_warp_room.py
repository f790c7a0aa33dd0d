"""MuJoCo Warp gets room for the contacts and constraints of its scene, and says when that was not enough."""

import mujoco
import pytest
import torch
from export_host import unreviewed

from envassay.export.portable import PortableScene
from envassay.export.runtime.bundle import FEWEST_CONTACTS, Bundle
from envassay.export.task_record import data_files
from envassay.sim.backend import open_sim
from envassay.sim.mujoco_warp import WarpSim
from envassay.sim.room import Room, room_for

pytestmark = pytest.mark.xdist_group("warp")


def boxes(count, height=0.0199, cone="elliptic", condim=4, apart=False):
    """A grid of boxes over a floor: the pieces of one body, or bodies of their own. A sensor takes in every contact."""
    pieces = [
        f'<geom type="box" size="0.02 0.02 0.02" pos="{index % 8 / 10} {index // 8 / 10} 0" condim="{condim}"/>'
        for index in range(count)
    ]
    groups = pieces if apart else ["".join(pieces)]
    bodies = "".join(f'<body pos="0 0 {height}"><freejoint/>{group}</body>' for group in groups)
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="0.005" integrator="discrete" cone="{cone}"/>
          <worldbody><geom type="plane" size="2 2 0.1"/>{bodies}</worldbody>
          <sensor><contact data="found dist" reduce="mindist"/></sensor>
        </mujoco>""")


@pytest.mark.parametrize("apart", [False, True], ids=["pieces", "bodies"])
@pytest.mark.parametrize(("cone", "condim"), [("elliptic", 4), ("pyramidal", 3), ("pyramidal", 6)])
@pytest.mark.parametrize("count", [1, 8, 33, 64])
def test_the_room_holds_what_mujoco_needs_once_the_boxes_have_fallen(count, cone, condim, apart):
    model = boxes(count, height=0.021, cone=cone, condim=condim, apart=apart)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 20)
    assert data.ncon == 4 * count
    for room in (room_for(model), room_for(model, FEWEST_CONTACTS)):
        assert room.contacts >= data.ncon
        assert room.sensor_matches >= data.ncon
        assert room.constraints >= data.nefc


def test_a_small_scene_keeps_the_smallest_room(blueprint):
    assert room_for(blueprint.layout.model) == Room(contacts=128, constraints=512, sensor_matches=128)


@pytest.mark.long
def test_an_export_has_room_for_an_asset_of_many_pieces(tmp_path):
    released = unreviewed(tmp_path / "project", request={})
    portable = PortableScene(released.store.get(released.scene.mjcf).decode(), released.scene)
    task, _, _ = data_files(released, portable, "mjlab", substeps=1)
    bundle = Bundle(task.model_copy(update={"scene": released.scene}), released.store)
    bundle.blueprint.layout.model = boxes(33)
    assert bundle.room.contacts >= 4 * 33
    assert bundle.room.constraints >= 4 * 4 * 33


@pytest.mark.long
def test_33_resting_boxes_keep_every_contact():
    sim = open_sim("mujoco-warp", boxes(33), 2)
    found = sim.step(10).sensors[:, -1, 0]
    assert sim.faults() == {}
    assert found.tolist() == [4 * 33] * 2


@pytest.mark.long
@pytest.mark.parametrize(
    ("too_small", "flag"),
    [({"contacts": 128}, "narrowphase"), ({"constraints": 512}, "nefc"), ({"sensor_matches": 128}, "contact_match")],
)
def test_an_overflow_is_flagged(too_small, flag):
    model = boxes(33)
    sim = WarpSim(model, 2, room=room_for(model)._replace(**too_small))
    sim.step(1)
    assert flag in sim.faults()


@pytest.mark.long
def test_an_overflow_outside_a_step_is_flagged_and_outlasts_a_reset():
    model = boxes(33)
    sim = WarpSim(model, 2, room=room_for(model)._replace(contacts=128))
    sim.forward()
    assert sim.faults()["narrowphase"] == 2
    sim.clear(torch.tensor([True, False], device=sim.device))
    assert sim.faults()["narrowphase"] == 2
