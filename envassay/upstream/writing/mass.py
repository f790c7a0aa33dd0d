"""Spreads one total mass over a model's links."""

from dataclasses import replace

from envassay.assets.importers.mesh import uniform_inertial
from envassay.assets.model import AssetModel, Inertial, Link


def stated_mass(model: AssetModel) -> float | None:
    """None unless the source gives a mass to every link that has a shape."""
    if any(link.inertial is None and (link.visuals or link.colliders) for link in model.links):
        return None
    return float(sum(link.inertial.mass for link in model.links if link.inertial)) or None


def with_mass(model: AssetModel, total: float) -> AssetModel:
    """Keeps the source's proportions where it states them all, and otherwise gives the links one density."""
    if stated_mass(model):
        shares = [link.inertial.mass if link.inertial else 0.0 for link in model.links]
    else:
        shares = [float(sum(abs(piece.volume) for piece in link.colliders or link.visuals)) for link in model.links]
    links = (_weighing(link, total * share / sum(shares)) for link, share in zip(model.links, shares, strict=True))
    return replace(model, links=tuple(links))


def _weighing(link: Link, mass: float) -> Link:
    """A stated centre and inertia are kept, scaled: the importers refuse those that the shape cannot have."""
    if not mass:
        return replace(link, inertial=None)
    if stated := link.inertial:
        return replace(link, inertial=Inertial(mass, stated.centre, stated.inertia * mass / stated.mass))
    return replace(link, inertial=uniform_inertial(link, mass))
