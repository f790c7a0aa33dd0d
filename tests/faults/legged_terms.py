"""Terms for a walking robot, as a user would write them."""

import torch

STANDING = 0.05


def _is_told_to_move(state):
    return state.command[:, :2].norm(dim=-1) + state.command[:, 2].abs() > STANDING


def forward_speed(state):
    return state.base_lin_vel[:, 0].clamp(-1, 1)


def height_in_the_air(state):
    return state.foot_pos[..., 2].amin(-1)


def turn_without_rocking(state):
    rates = state.base_ang_vel
    return torch.exp(-((rates[:, 2] - state.command[:, 2]).square() + rates[:, :2].square().sum(-1)) / 0.5)


def pose_by_speed(state):
    """It asks for the home pose more strictly while the robot is told to stand, and of the knees less strictly."""
    offsets = state.joint_pos - state.home_joint_pos
    widths = offsets.new_tensor([0.3, 0.3, 0.6]).repeat(offsets.shape[1] // 3)
    widths = torch.where(_is_told_to_move(state)[:, None], widths, widths / 6)
    return torch.exp(-(offsets / widths).square().mean(-1))


def _foot_speeds(state):
    return (state.foot_pos - state.previous.foot_pos)[..., :2].norm(dim=-1) / state.dt


def clearance(state):
    return ((state.foot_pos[..., 2] - 0.1).abs() * _foot_speeds(state)).sum(-1) * _is_told_to_move(state)


def slip(state):
    return (_foot_speeds(state).square() * state.foot_contact).sum(-1) * _is_told_to_move(state)


class SwingHeight:
    """As a foot lands, it charges for how far the top of its swing was from 0.1 m."""

    def bind(self, scene):
        self.peaks = torch.zeros(scene.worlds, 1, device=scene.device)

    def post_step(self, state):
        self.peaks = self._peaks(state) * ~state.foot_contact

    def __call__(self, state):
        lands = state.foot_contact & ~state.previous.foot_contact
        return ((self._peaks(state) / 0.1 - 1).square() * lands).sum(-1) * _is_told_to_move(state)

    def _peaks(self, state):
        return torch.maximum(self.peaks * (state.elapsed > 1)[:, None], state.foot_pos[..., 2])
