"""The stages, in the groups that commands run. A stage belongs to the group of the package that holds it."""

from importlib import import_module
from pkgutil import walk_packages

from envassay import stages
from envassay.manifests.store.conditions import built, with_oracle
from envassay.stages.stage import REGISTERED, Stage


def _registered_stages() -> list[Stage]:
    """Import every file under `stages`, in which the stages register themselves."""
    for found in walk_packages(stages.__path__, f"{stages.__name__}."):
        import_module(found.name)
    return list(REGISTERED.values())


def _group(name: str) -> tuple[Stage, ...]:
    """Order a group so that each stage follows those whose records it needs, and otherwise by rank."""
    inside = f"{stages.__name__}.{name}."
    waiting = sorted((stage for stage in _ALL if stage.id.startswith(inside)), key=lambda s: (s.rank, s.name, s.id))
    ordered = []
    while waiting:
        unmade = {stage.output for stage in waiting}
        ordered.append(next(stage for stage in waiting if unmade.isdisjoint(stage.needs)))
        waiting.remove(ordered[-1])
    return tuple(ordered)


_ALL = _registered_stages()
BUILD = _group("building")
CHECK = (*BUILD, *_group("checking"))
TRAIN = _group("training")
EVALUATE = _group("evaluating")
CARD = _group("card")
RUN = (*CHECK, *TRAIN, *EVALUATE, *CARD)
SMOKE = (*BUILD, *_group("smoke"))
PREVIEW = (*BUILD, *(stage for stage in CHECK if stage.name == "looks"), *_group("preview"))
BY_ID = {stage.id: stage for stage in (*RUN, *SMOKE, *PREVIEW)}
BY_NAME = {stage.name: stage for stage in sorted(BY_ID.values(), key=lambda stage: stage.on in (built, with_oracle))}
"""Where each kind of project has a stage of one name, this holds the built project's."""


def position(stage_id: str) -> int:
    """Give a stage's place in the order in which ready stages run."""
    return list(BY_ID).index(stage_id)


def named(*names: str) -> list[Stage]:
    return [BY_NAME[name] for name in names]


LOAD = named("intake", "further-intake", "line-ends", "reconcile", "load-check")
SHELLS = named("intake", "further-intake", "reconcile", "shells")
