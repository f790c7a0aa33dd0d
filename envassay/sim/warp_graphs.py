"""Runs Warp's kernels as captured graphs where that is possible, and one by one elsewhere."""

from collections.abc import Callable

import warp as wp


def can_capture(device: wp.Device) -> bool:
    """Say whether this is a GPU that can capture MuJoCo Warp's calls.

    The solver's loops need conditional nodes, its scratch arrays need a memory pool, and Warp refuses to capture
    while it checks each launch for errors.
    """
    if not device.is_cuda:
        return False
    return bool(wp.is_conditional_graph_supported() and device.is_mempool_enabled and not wp.config.verify_cuda)


class Launcher:
    def __init__(self, device: wp.Device, captures: bool) -> None:
        self.device = device
        self.captures = captures
        self.graphs: dict[str, wp.Graph] = {}

    def launch(self, name: str, work: Callable[[], None]) -> None:
        """Run `work`, which has to launch the same kernels on the same arrays whenever it has this name."""
        with wp.ScopedDevice(self.device):
            if not self.captures:
                work()
                return
            if name not in self.graphs:
                with wp.ScopedCapture() as capture:
                    work()
                self.graphs[name] = capture.graph
            # Warp's stream synchronises with the default stream, on which torch works.
            wp.capture_launch(self.graphs[name])
