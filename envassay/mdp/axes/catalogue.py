"""Finds the class of each axis. Every module in this folder is imported, so that its classes register themselves."""

import importlib
import pkgutil

from envassay.manifests.inputs.design import Scene
from envassay.mdp import axes
from envassay.mdp.axes.base import AXIS_CLASSES, SimulatedAxis

for _module in pkgutil.iter_modules(axes.__path__):
    importlib.import_module(f"{axes.__name__}.{_module.name}")


def classes_of(scene: Scene) -> list[type[SimulatedAxis]]:
    """Return the classes of the scene's axes, in the scene's order.

    An axis without a class is left out. Nothing then reads it back, so `randomisation-realised` fails.
    """
    classes = []
    for axis in scene.axes:
        entity, _, kind = axis.name.rpartition(".")
        if kind in AXIS_CLASSES:
            classes.append(AXIS_CLASSES[kind].for_entity(entity) if entity else AXIS_CLASSES[kind])
    return classes


def in_order_of_application(scene: Scene) -> list[type[SimulatedAxis]]:
    return sorted(classes_of(scene), key=lambda axis: axis.apply_last)
