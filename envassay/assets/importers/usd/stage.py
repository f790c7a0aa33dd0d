"""Composes a USD stage from the files as they are now, after checking every layer that it could draw on."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pxr import Ar, Sdf, Tf, Usd

from envassay.assets.importers.limits import MAX_FILES, check_file, escapes
from envassay.manifests.errors import InputError

# Layers are shared by the whole process, and one must not be reloaded while another thread reads it.
_LAYERS = threading.RLock()


@contextmanager
def composed_stage(path: Path, within: Path | None = None) -> Iterator[Usd.Stage]:
    """Open the stage.

    While it is open, USD's diagnostics stay off standard error and its errors become input errors.
    """
    if escapes(path, within):
        raise InputError(path, None, f"lies outside {within}")
    with _LAYERS, Tf.DiagnosticTrap() as trap:
        try:
            layers = _open_layers(path, within)
            stage = Usd.Stage.Open(layers[0], Usd.Stage.LoadAll)
            errors = stage.GetCompositionErrors()
            if errors:
                site = str(errors[0].rootSite.path)
                raise InputError(path, "subLayers" if site == "/" else site, f"cannot be composed: {_tidy(errors[0])}")
            yield stage
        except Tf.ErrorException as error:
            raise InputError(path, None, f"cannot be read: {_tidy(error.args[0].commentary)}") from None
        finally:
            trap.Clear()


def _open_layers(path: Path, within: Path | None) -> list[Sdf.Layer]:
    """Open the root layer and all that it names, in any variant, so that nothing is composed before it is checked."""
    root = str(path.absolute())
    layers = {root: _open_layer(root)}
    waiting = [root]
    while waiting:
        layer = layers[waiting.pop()]
        for asset in filter(None, layer.GetCompositionAssetDependencies()):
            target = Sdf.ComputeAssetPathRelativeToLayer(layer, asset)
            file = _file_of(target)
            # USD would go on to look in the working directory, or evaluate an expression.
            if not file.is_absolute():
                raise _bad_arc(layer, asset, "is not a file beside this layer")
            if escapes(file, within):
                raise _bad_arc(layer, asset, f"lies outside {within}; copy it into that folder")
            if not file.exists() and Sdf.Layer.Find(target):
                raise _bad_arc(layer, asset, "no longer exists")  # USD would compose its copy in memory
            if target not in layers and file.exists():  # composition reports a missing one, if it is selected
                if len(layers) >= MAX_FILES:
                    raise InputError(path, None, f"uses more than the limit of {MAX_FILES:,} layers")
                layers[target] = _open_layer(target)
                waiting.append(target)
    return list(layers.values())


def _open_layer(identifier: str) -> Sdf.Layer:
    file = _file_of(identifier)
    check_file(file)
    try:
        cached = Sdf.Layer.Find(identifier)
        if cached and cached.Reload(force=True):
            return cached
        if not cached:
            layer = Sdf.Layer.FindOrOpen(identifier)
            if layer:
                return layer
        reason = "USD cannot open it"
    except Tf.ErrorException as error:
        reason = _tidy(error.args[0].commentary)
    raise InputError(file, None, f"is truncated or is not valid USD: {reason}")


def _file_of(identifier: str) -> Path:
    layer_path, _ = Sdf.Layer.SplitIdentifier(identifier)
    outer_file, _ = Ar.SplitPackageRelativePathOuter(layer_path)
    return Path(outer_file)


def _bad_arc(layer: Sdf.Layer, asset: str, problem: str) -> InputError:
    return InputError(_file_of(layer.identifier), _arc_owner(layer, asset), f"@{asset}@ {problem}")


def _arc_owner(layer: Sdf.Layer, asset: str) -> str:
    """Name the first prim with a reference or payload to the asset, or else the layer's `subLayers`."""
    paths: list[Sdf.Path] = []
    layer.Traverse(Sdf.Path.absoluteRootPath, paths.append)
    for path in paths:
        spec = layer.GetPrimAtPath(path)
        if not spec or spec == layer.pseudoRoot:
            continue
        for arcs in (spec.referenceList, spec.payloadList):
            if any(arc.assetPath == asset for arc in arcs.GetAddedOrExplicitItems()):
                return str(spec.path)
    return "subLayers"


def _tidy(diagnostic: object) -> str:
    return re.sub(r"\s+", " ", str(diagnostic)).strip()[:600]
