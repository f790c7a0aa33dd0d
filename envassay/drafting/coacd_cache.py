"""Runs CoACD, once for each distinct solid and setting."""

from importlib.metadata import version

import coacd
import numpy as np
from trimesh import Trimesh

from envassay.manifests.inputs.robot import Hulls
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.store.objects import Store

# A shallower search than CoACD's default: several times quicker, for a piece or two more.
SETTINGS = {"seed": 0, "real_metric": True, "mcts_nodes": 10, "mcts_iterations": 30, "mcts_max_depth": 2}
RESOLUTIONS = (30, 100)
"""For remeshing a solid that is not a manifold, in cells to half its length."""


def convex_pieces(store: Store, solid: Trimesh, concavity: float) -> list[np.ndarray]:
    resolution = int(np.clip(solid.extents.max() / concavity, *RESOLUTIONS))
    settings = {**SETTINGS, "threshold": concavity, "preprocess_resolution": resolution}
    vertices = np.array(solid.vertices, np.float64)
    faces = np.array(solid.faces, np.int32)
    key = sha256(canonical_json([version("coacd"), settings, sha256(vertices.tobytes()), sha256(faces.tobytes())]))
    found = store.lookup(key, Hulls)
    if found is None:
        coacd.set_log_level("off")
        parts = coacd.run_coacd(coacd.Mesh(vertices, faces), **settings)
        found = Hulls(bodies={"solid": [points.round(7).tolist() for points, _ in parts if len(points) >= 4]})
        Store(store.root).register(key, found)
    return [np.array(piece) for piece in found.bodies["solid"]]
