"""The request for finer colliders that a failed `collision-fidelity` leaves under out/."""

from envassay.gates.collision_fidelity import can_be_refined, too_far
from envassay.manifests.evidence.fidelity import CollisionFidelity, DecompositionRequest, Region
from envassay.manifests.inputs.design import InputDigest
from envassay.manifests.store.objects import write_atomically
from envassay.pipeline.project import Project

REQUEST = "requests/finer-decomposition.json"


def update_request(project: Project) -> DecompositionRequest | None:
    """Write the request for finer colliders, or remove one that the ledger no longer supports."""
    ledger = project.ledger
    path = project.out / REQUEST
    fidelity = ledger.find(CollisionFidelity)
    limit = ledger.settings.thresholds.max_shell_distance
    regions = [
        Region(**{field: getattr(region, field) for field in Region.model_fields})
        for region in (fidelity.regions if fidelity else ())
        if too_far(region, limit) and can_be_refined(region, ledger.request.scene.object is not None)
    ]
    if not regions:
        path.unlink(missing_ok=True)
        return None
    request = DecompositionRequest(inputs=ledger.require(InputDigest).value, max_shell_distance=limit, regions=regions)
    write_atomically(path, request.to_bytes())
    return request
