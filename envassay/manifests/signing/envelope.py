"""An in-toto Statement v1 in a DSSE envelope. No file is read or written here.

`unseal` returns only if all of these hold:

1. The envelope has one signature, whose keyid is the signer's OpenSSH Ed25519 public key.
2. That key signed the payload and the payload's type.
3. The payload is a Statement with at least one subject, each with a name of its own and one SHA-256 digest.
4. Envelope and payload are byte for byte what `seal` writes. So there is no unsigned byte to alter, and no repeated
   key for two JSON parsers to read differently.

Anyone can seal with a key of their own: whether to trust the signer is for `signers.principal_of` to say.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Signature, SSlibKey

from envassay.manifests.errors import RefusedError
from envassay.manifests.record import canonical_json
from envassay.manifests.signing.signers import public_key, public_line

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"

# What JSON of the wrong shape raises as it is taken apart.
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


class SignatureError(RefusedError):
    """The envelope is damaged, was altered, or holds no valid statement."""


@dataclass(frozen=True)
class Statement:
    subjects: dict[str, str]
    """Name -> SHA-256 in hexadecimal."""
    predicate_type: str
    predicate: dict[str, Any]
    public_line: str
    """The key that signed, which is not yet known to be trusted."""


class _Verified(NamedTuple):
    payload: bytes
    public_line: str


def seal(subjects: Mapping[str, str], predicate_type: str, predicate: dict[str, Any], key: Ed25519PrivateKey) -> bytes:
    """Sign a statement. The same arguments give the same bytes; one that `unseal` would refuse is a ValueError."""
    envelope = Envelope(_payload(subjects, predicate_type, predicate), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(key, _dsse_key(key.public_key())))
    return canonical_json(envelope.to_dict())


def unseal(data: bytes) -> Statement:
    payload, signer = _verified_payload(data)
    try:
        statement = json.loads(payload)
        subjects = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
        if len(subjects) != len(statement["subject"]):
            raise SignatureError("the signed statement names a subject twice")
        predicate_type = statement["predicateType"]
        predicate = statement["predicate"]
        if payload != _payload(subjects, predicate_type, predicate):
            raise SignatureError("the signed payload is not an in-toto Statement v1 in canonical form")
    except _MALFORMED as error:
        raise SignatureError("the signed payload is not a valid in-toto Statement v1") from error
    return Statement(subjects, predicate_type, predicate, signer)


def _verified_payload(data: bytes) -> _Verified:
    try:
        received = Envelope.from_dict(json.loads(data))
        (signature,) = received.signatures.values()
        key = _dsse_key(public_key(signature.keyid))
    except _MALFORMED as error:
        raise SignatureError("the signature file is not a DSSE envelope with one Ed25519 signature") from error
    envelope = Envelope(received.payload, PAYLOAD_TYPE, {key.keyid: Signature(key.keyid, signature.signature)})
    if data != canonical_json(envelope.to_dict()):
        raise SignatureError("the signature file was edited or reformatted after signing")
    try:
        envelope.verify([key], threshold=1)
    except VerificationError as error:
        raise SignatureError("the signature does not match the statement") from error
    return _Verified(envelope.payload, key.keyid)


def _payload(subjects: Mapping[str, str], predicate_type: str, predicate: dict[str, Any]) -> bytes:
    if not (subjects and predicate_type and isinstance(predicate_type, str) and isinstance(predicate, dict)):
        raise ValueError("a statement needs a subject, a predicate type and a predicate")
    for name, digest in subjects.items():
        if not (name and isinstance(name, str) and re.fullmatch("[0-9a-f]{64}", digest)):
            raise ValueError(f"subject {name!r} needs a name and a SHA-256 digest in lower-case hexadecimal")
    return canonical_json(
        {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": name, "digest": {"sha256": subjects[name]}} for name in sorted(subjects)],
            "predicateType": predicate_type,
            # Integer keys come back as strings, which sort differently.
            "predicate": json.loads(canonical_json(predicate)),
        }
    )


def _dsse_key(key: Ed25519PublicKey) -> SSlibKey:
    return SSlibKey.from_crypto(key, keyid=public_line(key))
