"""Upstream's two HMAC seals. Only the right key makes a seal valid; a changed payload shows without it."""

import hmac
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from envassay.manifests.evidence.asset import Seal
from envassay.manifests.record import canonical_json, sha256

MIN_KEY_BYTES = 32

State = Literal["valid", "invalid", "unverified"]


class _SealVerdict(NamedTuple):
    state: State
    detail: str


@dataclass(frozen=True)
class Scheme:
    subject: Literal["mass", "isaac-runtime"]
    key_variable: str
    unsigned_keys: tuple[str, ...]
    context: bytes
    digest_field: str
    digest_prefix: str
    signature_prefix: str
    key_id_context: bytes
    key_id_prefix: str
    key_id_length: int

    def payload(self, record: Mapping[str, Any]) -> bytes:
        return canonical_json({key: value for key, value in record.items() if key not in self.unsigned_keys})

    def key(self) -> bytes:
        return os.fsencode(os.environ.get(self.key_variable, ""))

    def key_id(self, key: bytes) -> str:
        return self.key_id_prefix + hmac.digest(key, self.key_id_context, "sha256").hex()[: self.key_id_length]

    def signature(self, key: bytes, payload: bytes) -> str:
        return self.signature_prefix + hmac.digest(key, self.context + b"\0" + payload, "sha256").hex()


MASS = Scheme(
    subject="mass",
    key_variable="AFB_PHYSICS_EVIDENCE_SECRET",
    unsigned_keys=("attestation", "evidence_fingerprint"),
    context=b"asset-factory-physics-evidence-attestation-v1",
    digest_field="payload_sha256",
    digest_prefix="",
    signature_prefix="",
    key_id_context=b"asset-factory-physics-evidence-key-id-v1",
    key_id_prefix="afb-physics-",
    key_id_length=32,
)
ISAAC = Scheme(
    subject="isaac-runtime",
    key_variable="AFB_ISAAC_ATTESTATION_SECRET",
    unsigned_keys=("attestation",),
    context=b"asset-factory-isaac-runtime-validation-attestation-v1",
    digest_field="payload_digest",
    digest_prefix="sha256:",
    signature_prefix="hmac-sha256:",
    key_id_context=b"asset-factory-isaac-attestation-key-id-v1",
    key_id_prefix="afb-isaac-",
    key_id_length=24,
)


def check_seal(scheme: Scheme, record: Mapping[str, Any], path: str) -> Seal:
    """Check the seal on a record.

    `record` is the JSON as parsed: the seal tells 1 from 1.0, and covers keys that no model reads.
    """
    state, detail = _judge(scheme, record)
    return Seal(subject=scheme.subject, path=path, state=state, key_variable=scheme.key_variable, detail=detail)


def seal_keys_digest() -> str:
    """Return a digest that changes when a key is set, unset or replaced.

    It is made of key ids, which every seal publishes anyway.
    """
    key_ids = []
    for scheme in (MASS, ISAAC):
        key = scheme.key()
        key_ids.append(scheme.key_id(key) if key else None)
    return sha256(canonical_json(key_ids))


def _judge(scheme: Scheme, record: Mapping[str, Any]) -> _SealVerdict:
    attestation = record.get("attestation")
    if not isinstance(attestation, dict):
        return _SealVerdict("invalid", "the record has no attestation")
    try:
        payload = scheme.payload(record)
    except ValueError:
        return _SealVerdict("invalid", "the record holds a NaN or an infinity, which cannot have been sealed")
    digest = sha256(payload)
    if attestation.get(scheme.digest_field) != scheme.digest_prefix + digest:
        return _SealVerdict("invalid", "the record was changed after it was sealed: its payload digest differs")
    if scheme is MASS and record.get("evidence_fingerprint") != f"sha256:{digest}":
        return _SealVerdict("invalid", "the record's evidence_fingerprint is not the digest of its payload")
    if attestation.get("status") == "unsigned" or not attestation.get("signature"):
        # Upstream leaves only a blocked runtime report unsigned.
        claims_nothing = scheme is ISAAC and record.get("status") == "blocked"
        return _SealVerdict("unverified" if claims_nothing else "invalid", "the record is not signed")
    key = scheme.key()
    if not key:
        return _SealVerdict("unverified", f"{scheme.key_variable} is not set, so the signature was not checked")
    if len(key) < MIN_KEY_BYTES:
        return _SealVerdict(
            "unverified", f"{scheme.key_variable} is shorter than {MIN_KEY_BYTES} bytes, so it is not the key"
        )
    if attestation.get("key_id") != scheme.key_id(key):
        return _SealVerdict("unverified", f"the record names a key other than the one in {scheme.key_variable}")
    given = str(attestation["signature"]).encode(errors="replace")
    if not hmac.compare_digest(given, scheme.signature(key, payload).encode()):
        return _SealVerdict("invalid", "the signature does not match the record")
    return _SealVerdict("valid", f"signed with the key in {scheme.key_variable}")
