"""A drafted package's manifests, as JSON in upstream's schemas. What envassay does not run is marked `not_run`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from envassay.manifests.evidence.asset import Cited, Grasp, Placements, Quantity
from envassay.upstream.formats import LAYOUT, MATERIAL, NONVISUAL, PHYSICS, SIMREADY, DraftExtension, JointEntry, Open
from envassay.upstream.reading.parts import approach_of
from envassay.upstream.reading.stated_physics import StageFacts
from envassay.upstream.writing.draft import ATTESTATION_PATH, DERIVED, DRAFT_PATH, Draft

Json = dict[str, Any]

_EVIDENCE_IDS = {DRAFT_PATH: "draft", ATTESTATION_PATH: "attestation"}
_NOT_RUN = "envassay does not run this check"
_DEFAULT_PROFILE = ("Prop-Robotics-Neutral", "unresolved")


@dataclass(frozen=True)
class Contents:
    draft: Draft
    """With the attestation applied."""
    geometry_accepted: bool
    stage: StageFacts
    digests: Mapping[str, str]
    """Of the files that the manifests cite."""

    @property
    def geometry_status(self) -> str:
        return "validated" if self.geometry_accepted else "proposal"


def manifests(contents: Contents) -> dict[str, Json]:
    draft = contents.draft
    unmeasured = []
    for name, fact in (("mass", draft.mass), ("friction", draft.friction)):
        if not (fact and fact.validated):
            state = "only a proposal" if fact else "missing"
            unmeasured.append(f"{name} is {state}: give its value, range and method in measurements.yaml")
    missing = list(unmeasured)
    if not contents.geometry_accepted:
        missing.append("geometry is a proposal: check it, then accept it under accept_proposals in measurements.yaml")
    documents = {
        SIMREADY: _envelope(contents, SIMREADY, missing) | _simready(contents, validated=not missing),
        PHYSICS: _envelope(contents, PHYSICS, missing) | _physics(contents),
        MATERIAL: _envelope(contents, MATERIAL, unmeasured) | _material(contents),
    }
    if draft.nonvisual:
        documents[NONVISUAL] = _envelope(contents, NONVISUAL, []) | _nonvisual(contents)
    if draft.layout:
        unaccepted = [] if draft.layout.validated else ["the layout is a proposal: give it in measurements.yaml"]
        documents[LAYOUT] = _envelope(contents, LAYOUT, unaccepted) | _layout(draft.asset_id, draft.layout)
    return documents


def _envelope(contents: Contents, name: str, missing: list[str]) -> Json:
    return {
        "id": _id(contents, name),
        "version": "1.0",
        "asset_id": contents.draft.asset_id,
        "status": "proposal" if missing else "validated",
        "review_status": "review_required" if missing else "approved",
        "blocked_reasons": missing,
        "evidence": [
            {
                "evidence_id": _EVIDENCE_IDS.get(path, path),
                "kind": _EVIDENCE_IDS.get(path, "usd_layer"),
                "uri": path,
                "checksum": digest,
            }
            for path, digest in sorted(contents.digests.items())
        ],
        "provider_trace": [],
        "extensions": {"envassay": {"format_version": 1}},
    }


def _id(contents: Contents, name: str) -> str:
    return f"{contents.draft.asset_id}_{name.removesuffix('-manifest')}"


def _simready(contents: Contents, validated: bool) -> Json:
    draft = contents.draft
    profile_id, version = draft.profile or _DEFAULT_PROFILE
    profile = {
        "profile_id": profile_id,
        "profile_version": version,
        "profile_version_status": "unresolved" if version == "unresolved" else "pinned",
        "target_runtime": "runtime-neutral",
        "specification_uri": "https://docs.omniverse.nvidia.com/simready/latest/",
    }
    extension = DraftExtension(
        format_version=1,
        origins=draft.origins,
        losses=draft.losses,
        foreign_runtimes=draft.foreign_runtimes,
        inferred=draft.inferred,
    )
    return {
        "package_id": f"{draft.asset_id}_package",
        "usd_root_path": draft.usd_root,
        "usd_layer_stack": [draft.usd_root],
        "units_policy": "meters_per_unit_1",
        "axis_policy": "z_up_normalised_root",
        "material_manifest_id": _id(contents, MATERIAL),
        "physics_articulation_manifest_id": _id(contents, PHYSICS),
        "simready_profile": profile,
        "simready_conformance": _conformance(contents, profile),
        "validation_results": [],
        "isaac_sim_load_check": {"status": "skipped", "reason": _NOT_RUN},
        "performance_budget": {"status": "not_run"},
        "promotion_status": "validated" if validated else "draft",
        "extensions": {"envassay": extension.model_dump(mode="json")},
    }


def _conformance(contents: Contents, profile: Json) -> Json:
    not_run = {"status": "not_run", "reason": _NOT_RUN}
    tool = {
        **not_run,
        "available": False,
        "executed": False,
        "report_path": "",
        "validated_usd_sha256": "",
        "validated_composition_fingerprint": "",
    }
    # The schema demands at least one feature and one requirement.
    requirement = {
        "requirement_id": "PROFILE.ALL",
        "requirement_name": "every requirement of the profile",
        "requirement_version": "unresolved",
        "status": "not_run",
        "validator": "none",
    }
    feature = {"feature_id": "every feature of the profile", "feature_version": "unresolved", "status": "not_run"}
    checker = {"checker_id": "openusd-compliance-checker", "checker_version": ""}
    validator = {"validator_id": "simready-validator", "profile_id": profile["profile_id"]}
    return {
        "status": "not_run",
        "certification_claimed": False,
        "claim_scope": "none: SimReady conformance was not assessed",
        "profile": profile,
        "features": [{**feature, "requirement_ids": [requirement["requirement_id"]]}],
        "requirements": [{**requirement, "official_validator": False, "evidence_path": "", "message": _NOT_RUN}],
        "openusd_compliance": {**checker, **not_run, "asset_path": contents.draft.usd_root, "asset_sha256": ""},
        "articulation_schema": {
            **not_run,
            "required": bool(contents.stage.joints),
            "evidence_path": "",
            "articulation_root_paths": [],
            "joint_results": [],
        },
        "official_validator": {
            **validator,
            **tool,
            "profile_version": profile["profile_version"],
            "feature_results": [],
            "requirement_results": [],
        },
        "runtime_validation": {"runtime_id": "isaac-sim", **tool, "required_test_ids": [], "behavioural_tests": []},
    }


def _physics(contents: Contents) -> Json:
    draft = contents.draft
    stage = contents.stage
    status = contents.geometry_status
    bodies = stage.bodies or (stage.root_prim,)
    derived = {"method": DERIVED, "source_evidence_ids": ["attestation" if contents.geometry_accepted else "draft"]}
    body = {"rigid_body_enabled": True, "kinematic_enabled": False, "simulation_owner": "", "starts_asleep": False}
    collider = {"collision_enabled": True, "approximation": "convexHull", "reason": "convex pieces of the source"}
    return {
        "material_manifest_id": _id(contents, MATERIAL),
        "usd_input_path": draft.model_path,
        "usd_output_path": draft.usd_root,
        "physics_authoring_plan": [],
        "rigid_bodies": [{"prim_path": path, **body, **derived, "authoring_status": status} for path in bodies],
        "colliders": [{"prim_path": path, **collider, **derived, "validation_status": status} for path in bodies],
        "physics_materials": [_physics_material(stage, draft.friction)] if draft.friction else [],
        "mass_properties": [_mass_properties(stage, draft.mass)] if draft.mass else [],
        "part_graph": [{"prim_path": path, "status": "rigid_body"} for path in bodies],
        "joints": [{**_dump(joint), "collision_enabled": False, **derived, "status": status} for joint in stage.joints],
        "drives": [drive.model_dump(mode="json", exclude_none=True) for drive in stage.drives],
        "limits": [_limit(joint) for joint in stage.joints if joint.joint_type != "fixed"],
        "articulation_roots": [{"prim_path": stage.root_prim, "status": status}] if stage.joints else [],
        "collision_filters": [],
        "affordances": {
            "grasp_points": [_grasp_point(grasp) for grasp in draft.grasps],
            "viewpoints": [
                {"viewpoint_id": view.id, "position": view.pos, "target": view.target, **_cited(view)}
                for view in draft.viewpoints
            ],
        },
        "validation_gates": [],
        "validation_scenarios": [{"scenario": name, "status": "not_run"} for name in draft.scenarios],
    }


def _dump(record: Open) -> Json:
    return record.model_dump(mode="json", exclude_unset=True)


def _limit(joint: JointEntry) -> Json:
    return joint.model_dump(include={"joint_name", "lower_limit", "upper_limit"}) | {"unit": joint.limit_unit}


def _cited(fact: Cited) -> Json:
    return {
        "method": fact.method,
        "evidence_ids": [_EVIDENCE_IDS.get(fact.source, "draft")],
        "validation_status": "validated" if fact.validated else "proposal",
    }


def _physics_material(stage: StageFacts, friction: Quantity) -> Json:
    coefficients = {"static_friction": friction.value, "dynamic_friction": friction.value}
    return {"binding_target": stage.root_prim, **coefficients, **_cited(friction)}


def _mass_properties(stage: StageFacts, mass: Quantity) -> Json:
    """Describe the mass of the whole asset. Only a rigid one has a single centre and inertia."""
    rigid = _dump(stage.masses[0]) if len(stage.masses) == 1 and len(stage.bodies) <= 1 else {}
    return {
        "prim_path": stage.root_prim,
        "mass": mass.value,
        "density": None,
        "center_of_mass": rigid.get("center_of_mass"),
        "diagonal_inertia": rigid.get("diagonal_inertia"),
        "principal_axes": rigid.get("principal_axes"),
        "unit_policy": "si_m_kg_s",
        "confidence": None,
        **_cited(mass),
    }


def _grasp_point(grasp: Grasp) -> Json:
    return {
        "grasp_id": grasp.id,
        "frame": [*grasp.pos, *grasp.quat],
        "frame_space": "asset",
        "quaternion_order": "wxyz",
        "approach_vector": approach_of(grasp.quat),
        "gripper_width": grasp.width,
        "confidence": grasp.confidence,
        "link": grasp.link,
        **_cited(grasp),
    }


def _material(contents: Contents) -> Json:
    facts = {"mass": contents.draft.mass, "dynamic_friction": contents.draft.friction}
    return {
        "source_manifest_id": "draft",
        "material_library_id": "none",
        "component_materials": [],
        "physical_property_proposals": [_property(contents.stage, name, fact) for name, fact in facts.items() if fact],
    }


def _property(stage: StageFacts, name: str, fact: Quantity) -> Json:
    low, high = fact.range or (None, None)
    return {
        "prim_path": stage.root_prim,
        "property_name": name,
        "value": fact.value,
        "unit": "kg" if name == "mass" else "coefficient",
        "range_low": low,
        "range_high": high,
        "distribution": fact.distribution if fact.range else "not_established",
        "confidence": None,
        **_cited(fact),
    }


def _nonvisual(contents: Contents) -> Json:
    required = ("property_group", "unit", "range_low", "range_high", "distribution", "method", "confidence", "notes")
    ours = {"prim_path": contents.stage.root_prim, "evidence_ids": ["draft"], "validation_status": "validated"}
    return {
        "source_manifest_id": "draft",
        "material_manifest_id": _id(contents, MATERIAL),
        "uncertainty_policy": "as recorded in the original package or attested",
        "properties": [
            dict.fromkeys(required) | record.model_dump(mode="json", exclude_none=True) | ours
            for record in contents.draft.nonvisual
        ],
    }


def _layout(asset_id: str, layout: Placements) -> Json:
    placements = [
        {"asset_id": asset_id, "target_layer": "scene", "prim_path": f"/World/{asset_id}_{index}", "position": position}
        for index, position in enumerate(layout.positions)
    ]
    return {"validate_only": True, "method": layout.method, "placements": placements}
