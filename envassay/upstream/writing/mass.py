"""Spreads one total mass over a model's links."""

from dataclasses import replace

from envassay.assets.importers.mesh import uniform_inertial
from envassay.assets.model import AssetModel, Inertial, Link


def stated_mass(model: AssetModel) -> float | None:
    """Return the total mass in kilograms, or None unless the source gives a mass to every link that has a shape."""
    if any(link.inertial is None and (link.visuals or link.colliders) for link in model.links):
        return None
    total = float(sum(link.inertial.mass for link in model.links if link.inertial))
    return None if total == 0 else total


def with_mass(model: AssetModel, total: float) -> AssetModel:
    """Give the model a total mass in kilograms.

    The source's proportions are kept where it states them all, and otherwise the links get one density.
    """
    if stated_mass(model):
        shares = [link.inertial.mass if link.inertial else 0.0 for link in model.links]
    else:
        shares = [_volume(link) for link in model.links]
    links = (
        _link_with_mass(link, total * share / sum(shares)) for link, share in zip(model.links, shares, strict=True)
    )
    return replace(model, links=tuple(links))


def _volume(link: Link) -> float:
    return float(sum(abs(piece.volume) for piece in link.colliders or link.visuals))


def _link_with_mass(link: Link, mass: float) -> Link:
    """Give the link a mass in kilograms.

    A stated centre and inertia are kept, scaled: the importers let none pass that the shape cannot have.
    """
    if not mass:
        return replace(link, inertial=None)
    if stated := link.inertial:
        return replace(link, inertial=Inertial(mass, stated.centre, stated.inertia * mass / stated.mass))
    return replace(link, inertial=uniform_inertial(link, mass))
