"""The section that shows what stands where."""

from envassay.cards.blocks import Block, Cell, Table
from envassay.cards.document import Section
from envassay.cards.plots import PlanView
from envassay.manifests.inputs.design import Scene, Target
from envassay.manifests.store.ledger import Ledger

SETTINGS = {
    "table": "a free object on a table",
    "articulated": "an articulated asset that is fixed to a table",
    "layout": "fixed copies of the asset on a floor",
    "hand": "a free object in its hand",
    "ground": "the ground that it walks on",
    "bare": "no object",
}


def scene_section(ledger: Ledger) -> Section:
    scene = ledger.require(Scene)
    (x, y, _) = scene.object_pos
    room = scene.safety.workspace
    placement = scene.design.placement
    size = " × ".join(f"{1000 * (high - low):.0f}" for low, high in zip(*scene.bounds, strict=True))
    terrain = placement.terrain
    starts = f"within {1000 * placement.spread:g} mm along each axis, and {placement.yaw_spread:g} rad of yaw"
    if scene.plan.setting == "bare":
        starts = f"each joint within {placement.spread:g} rad or m of its home position"
    rows: list[tuple[Cell, Cell]] = [
        ("Setting", f"{scene.embodiment.name} and {SETTINGS[scene.plan.setting]}"),
        ("Entities", ", ".join(f"{entity.name} ({entity.kind})" for entity in scene.entities)),
    ]
    if scene.object:
        rows.append(("Asset's size", f"{size} mm"))
    rows.append(("Starts", starts))
    if scene.target:
        rows.append(("Target", _target(scene.target)))
    if terrain:
        rows.append(("Terrain", f"{terrain.height:g} m from hollow to rise, {terrain.length:g} m apart"))
    if scene.grasp:
        rows.append(("Grasp", f"{scene.grasp.id}, {1000 * scene.grasp.width:.0f} mm wide"))
    areas = {"workspace": (*room.low[:2], *room.high[:2])}
    if not scene.placements and scene.plan.setting != "bare":
        areas["asset's starts" if scene.object else "robot's starts"] = (
            x - placement.spread,
            y - placement.spread,
            x + placement.spread,
            y + placement.spread,
        )
    origin = "origin" if scene.embodiment.whole_scene or scene.embodiment.floating else "robot's origin"
    marks = [(origin, 0.0, 0.0), *(("asset", at[0], at[1]) for at in scene.placements)]
    marks += [(entity.name, *entity.start.pos[:2]) for entity in scene.entities if entity.start]
    extent = " × ".join(f"{high - low:.2f}" for low, high in zip(room.low[:2], room.high[:2], strict=True))
    blocks: list[Block] = [
        Table(("What", "Is"), rows),
        PlanView(f"From above, with x to the right. The workspace is {extent} m.", areas, marks),
    ]
    return Section("Scene", blocks, ["Scene"])


def _target(target: Target) -> str:
    rim = f", below a rim of {1000 * target.rim:.0f} mm" if round(1000 * target.rim) else ""
    return f"the middle of {target.entity}, {1000 * target.rise:.0f} mm above where the object starts{rim}"
