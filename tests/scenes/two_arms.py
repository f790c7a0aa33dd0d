"""An objective for ALOHA that neither arm can meet alone."""

import torch

POINTS = {"left/gripper": (-0.05, 0.0, 0.2), "right/gripper": (0.05, 0.0, 0.2)}


def meeting(state):
    """One while both grippers are at their points, falling with the distance of the one that is further off."""
    places = {site: state.site(site).pos for site in POINTS}
    distances = [(place - place.new_tensor(POINTS[site])).norm(dim=-1) for site, place in places.items()]
    return torch.exp(-torch.maximum(*distances) / 0.1)
