"""The section on how closely the colliders follow the visible surface."""

from envassay.cards.blocks import Block, Folded, Image, Table, Text
from envassay.cards.document import Section
from envassay.cards.replay import Read
from envassay.manifests.evidence.fidelity import CollisionFidelity
from envassay.manifests.store.ledger import Ledger


def fidelity_section(ledger: Ledger, read: Read | None = None) -> Section:
    """Describe the colliders' distances. With `read`, it also holds a folded heat map of each region."""
    regions = ledger.require(CollisionFidelity).regions
    if not regions:
        text = "The robot handles no object and stands on no feet, so no surface was measured."
        return Section("Collision fidelity", [Text(text)], ["CollisionFidelity"])
    limit = ledger.request.thresholds.max_shell_distance
    header = ("Region", "Of the", "Convex pieces", "Visual to collision (mm)", "Collision to visual (mm)")
    rows = [(r.name, r.owner, r.pieces, 1000 * r.visual_to_collision, 1000 * r.collision_to_visual) for r in regions]
    blocks: list[Block] = [
        Text(
            f"The 95th percentile of the distance between the visible surface and the simulated colliders, against a "
            f"limit of {1000 * limit:g} mm. Outside these regions the colliders may be much coarser."
        ),
        Table(header, rows, ["" if region.distance <= limit else "fail" for region in regions]),
    ]
    if same := dict.fromkeys(body for region in regions if not region.independent for body in region.bodies):
        blocks.append(
            Text(
                f"The visual shapes of {', '.join(same)} are the colliders themselves, so there is nothing independent "
                "to compare. Those distances do not show that the colliders match the real part."
            )
        )
    if read:
        blocks.append(Folded("Where the colliders differ from the surface", heat_maps(ledger, read), is_printed=False))
    return Section("Collision fidelity", blocks, ["CollisionFidelity"])


def heat_maps(ledger: Ledger, read: Read) -> list[Image]:
    """Show a heat map of each region, with the worst first."""
    regions = sorted(ledger.require(CollisionFidelity).regions, key=lambda region: -region.distance)
    caption = "The {0.owner}'s {0.name}. Coloured points were measured; grey is the rest of the shell."
    return [Image(read(region.heat_map), "png", caption.format(region)) for region in regions]
