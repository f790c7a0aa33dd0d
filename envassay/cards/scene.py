"""The section that shows what stands where."""

from envassay.cards.document import Block, Cell, PlanView, Section, Table
from envassay.manifests.inputs.design import Scene
from envassay.manifests.store.ledger import Ledger

SETTINGS = {
    "table": "a free object on a table",
    "articulated": "an articulated asset that is fixed to a table",
    "layout": "fixed copies of the asset on a floor",
}


def scene_section(ledger: Ledger) -> Section:
    scene = ledger.require(Scene)
    (x, y, _) = scene.object_pos
    room = scene.safety.workspace
    placement = scene.design.placement
    size = " × ".join(f"{1000 * (high - low):.0f}" for low, high in zip(*scene.bounds, strict=True))
    rows: list[tuple[Cell, Cell]] = [
        ("Setting", f"{scene.embodiment.name} and {SETTINGS[scene.plan.setting]}"),
        ("Asset's size", f"{size} mm"),
        ("Starts", f"within {1000 * placement.spread:g} mm along each axis, and {placement.yaw_spread:g} rad of yaw"),
        *([("Grasp", f"{scene.grasp.id}, {1000 * scene.grasp.width:.0f} mm wide")] if scene.grasp else []),
        ("Model's SHA-256 begins", scene.mjcf[:16]),
    ]
    areas = {"workspace": (*room.low[:2], *room.high[:2])}
    if not scene.placements:
        areas["asset's starts"] = (
            x - placement.spread,
            y - placement.spread,
            x + placement.spread,
            y + placement.spread,
        )
    marks = [("robot's origin", 0.0, 0.0), *(("asset", at[0], at[1]) for at in scene.placements)]
    blocks: list[Block] = [
        Table(("What", "Is"), rows),
        PlanView("From above, in metres, with x to the right.", areas, marks),
    ]
    return Section("Scene", blocks, ["Scene"])
