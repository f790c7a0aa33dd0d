"""Which of the stages that are ready may start on this machine."""

from collections.abc import Sequence

from envassay.pipeline import graph
from envassay.pipeline.work import Work


def may_start(ready: Sequence[Work], started: Sequence[Work], cores: int) -> list[Work]:
    """Choose in the graph's order, with one stage a core.

    Only the seeds' training shares cores, so that the seeds end together. A shorter stage would slow them, and is
    better kept for the core that falls idle before the last one ends.
    """
    busy = sum(not work.gpu for work in started)
    chosen = []
    for work in sorted(ready, key=lambda work: graph.position(work.stage_id)):
        if work.gpu or busy < cores or work.stage.shares_cores:
            chosen.append(work)
            busy += not work.gpu
    return chosen
