"""The `collision-fidelity` gate and `refine`. The planted faults themselves run in test_faults.py."""

import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from envassay.assets.model import AssetModel, Joint, Link
from envassay.assets.scene.jaws import Jaws
from envassay.commands.refine import refine
from envassay.drafting.attestation import attest_project
from envassay.gates.collision_fidelity import collision_fidelity
from envassay.gates.reconciliation import reconciliation
from envassay.manifests.evidence.asset import AssetEvidence, Grasp
from envassay.manifests.evidence.fidelity import CollisionFidelity, ShellRegion
from envassay.manifests.inputs.folders import read_robot
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.pipeline import graph
from envassay.pipeline.decomposition_request import REQUEST, update_request
from envassay.pipeline.project import open_project
from envassay.pipeline.reports import write_report
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.shells import survey_asset
from tests.faults.harness import Case, box, other_asset, plant
from tests.faults.shell_faults import BLOCK, POST, SEALED_HANDLE, SEALED_JAWS, TRAY, one_hull

FROM_ABOVE = Grasp(
    id="top",
    pos=(0, 0, 0.035),
    quat=(0, 0, 1, 0),
    width=0.04,
    confidence=1,
    source="test",
    status="validated",
    validated=True,
    method="example",
)


def measured(folder):
    project = open_project(folder)
    Runner(project, InProcess()).advance(graph.SHELLS)
    return project


@pytest.fixture(scope="module")
def jaws(base):
    return Jaws(base / "robot", read_robot(base)[0])


def regions(jaws, visuals, colliders):
    asset = AssetModel("shape", (Link("shape", visuals, colliders),))
    return [survey.region for survey in survey_asset(asset, FROM_ABOVE, jaws)]


@pytest.mark.parametrize("offset", [-0.004, -0.001, 0.002, 0.005])
def test_a_known_offset_is_measured_in_both_directions(jaws, offset):
    (region,) = regions(jaws, (BLOCK,), (box((0.04, 0.04 + 2 * offset, 0.05), (0, 0, 0.025)),))
    outer = region.collision_to_visual if offset > 0 else region.visual_to_collision
    assert region.distance == outer == pytest.approx(abs(offset), abs=1e-5)


def test_the_seam_between_two_pieces_is_not_a_surface(jaws):
    halves = tuple(box((0.02, 0.04, 0.05), (x, 0, 0.025)) for x in (-0.01, 0.01))
    (region,) = regions(jaws, (BLOCK,), halves)
    assert region.distance < 1e-4


def test_a_coarse_collider_away_from_the_jaws_is_allowed(jaws):
    (region,) = regions(jaws, (BLOCK,), (BLOCK, box((0.1, 0.1, 0.01), (0, 0, 0.005))))
    assert region.distance < 1e-4


def test_a_collider_in_the_way_of_a_finger_is_not(jaws):
    (region,) = regions(jaws, (BLOCK,), (BLOCK, box((0.02, 0.02, 0.01), (0, 0.04, 0.08))))
    assert region.collision_to_visual > 0.02


def test_a_moving_part_is_measured_whole(jaws):
    hinge = Joint("hinge", "hinge", "frame", "lid", np.zeros(3), np.array([0, 0, 1]), (0, 1))
    asset = AssetModel("box", (Link("frame", TRAY, one_hull(TRAY)), Link("lid", POST, one_hull(POST))), (hinge,))
    (survey,) = survey_asset(asset, [], jaws)
    assert survey.region.name == "moving part lid" and survey.region.distance > 0.01


@pytest.mark.parametrize(
    ("owner", "distance", "samples", "verdicts"),
    [
        ("asset", 0.003, 100, {"pass"}),
        ("asset", 0.0031, 100, {"fail"}),
        ("asset", np.inf, 100, {"fail"}),
        ("asset", np.nan, 100, {"fail"}),
        ("asset", np.nan, 0, {"inconclusive"}),
        ("robot", 0.0, 100, {"pass", "inconclusive"}),
    ],
)
def test_only_a_measured_asset_within_the_limit_passes(owner, distance, samples, verdicts):
    region = ShellRegion(
        name="part",
        owner=owner,
        bodies=["part"],
        zones=[],
        visual_to_collision=distance,
        collision_to_visual=distance,
        samples=samples,
        pieces=1,
        independent=True,
        heat_map="0" * 64,
    )
    ledger = SimpleNamespace(request=SimpleNamespace(asset="asset", scene=SimpleNamespace(object=None)))
    findings = collision_fidelity.rules[0].function(CollisionFidelity(regions=[region]), Thresholds(), ledger)
    assert {finding.verdict for finding in findings} == verdicts


@pytest.mark.long
def test_a_concave_asset_with_true_colliders_passes_and_is_left_alone(base, tmp_path):
    folder = plant(Case("a tray", edit=other_asset(*TRAY)), base, tmp_path / "project")
    before = measured(folder).ledger.require(AssetEvidence).fingerprint
    outcome = refine(open_project(folder))
    assert (outcome.status, outcome.revised) == ("passed", ())
    assert measured(folder).ledger.require(AssetEvidence).fingerprint == before


@pytest.mark.long
@pytest.mark.parametrize(
    ("case", "owner", "proposal"), [(SEALED_HANDLE, "asset", "geometry"), (SEALED_JAWS, "robot", "robot-colliders")]
)
def test_refine_answers_the_request_with_a_proposal(base, tmp_path, case, owner, proposal):
    folder = plant(case, base, tmp_path / "project")
    project = measured(folder)
    update_request(project)
    assert {region["owner"] for region in json.loads((project.out / REQUEST).read_text())["regions"]} == {owner}
    found = project.ledger.require(CollisionFidelity).regions
    report = write_report(
        project, tmp_path / "report.html", "blocked", [collision_fidelity.judge(project.ledger, None)]
    )
    assert report.read_text().count("data:image/png") == len(found)
    assert len(Image.open(io.BytesIO(project.store.get(found[0].heat_map))).getcolors(2**24)) > 100

    outcome = refine(project)
    (revised,) = outcome.revised
    assert outcome.status == "passed" and revised.owner == owner and 1 < revised.pieces < 25
    assert not (project.out / REQUEST).exists()
    assert proposal in [finding.check for finding in reconciliation.judge(measured(folder).ledger, None).findings]

    attest_project(folder, "a test")
    ledger = measured(folder).ledger
    assert reconciliation.judge(ledger, None).verdict == collision_fidelity.judge(ledger, None).verdict == "pass"
