import base64
import json
import math
import shutil
import stat
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from envassay.manifests.errors import InputError
from envassay.manifests.record import canonical_json, sha256
from envassay.manifests.signing.envelope import SignatureError, Statement, seal, unseal
from envassay.manifests.signing.signers import fingerprint, generate_key, load_key, principal_of, public_line

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32) for seed in (1, 2))
PUBLIC = public_line(KEY)
OTHER = public_line(OTHER_KEY)
NOON = datetime(2030, 6, 15, 12, tzinfo=UTC)
SUBJECTS = {"card.md": sha256(b"card"), "manifest.json": sha256(b"manifest")}
KIND = "https://example.com/approval/v1"
PREDICATE = {"by": "Zoë", "score": 0.1}
SEALED = seal(SUBJECTS, KIND, PREDICATE, KEY)
STATEMENT = {
    "_type": "https://in-toto.io/Statement/v1",
    "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in SUBJECTS.items()],
    "predicateType": KIND,
    "predicate": PREDICATE,
}


def ssh_keygen(*arguments, check=True):
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not on PATH")
    return subprocess.run(["ssh-keygen", *arguments], input="message", capture_output=True, text=True, check=check)


def openssh_key(folder, kind="ed25519", passphrase=""):
    ssh_keygen("-t", kind, "-N", passphrase, "-a", "1", "-C", "a comment", "-f", folder / "key")
    return folder / "key"


def signers_file(folder, text):
    (folder / "allowed_signers").write_bytes(text.encode())
    return folder / "allowed_signers"


def test_a_key_from_ssh_keygen_has_its_public_line_and_fingerprint(tmp_path):
    path = openssh_key(tmp_path)
    line = public_line(load_key(path, lambda: pytest.fail("asked for a passphrase")))
    assert path.with_suffix(".pub").read_text() == f"{line} a comment\n"
    assert fingerprint(line) == ssh_keygen("-l", "-f", path).stdout.split()[1]


def test_a_generated_key_is_private_never_replaced_and_known_to_ssh_keygen(tmp_path):
    path = tmp_path / "key"
    line = public_line(generate_key(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="exists"):
        generate_key(path)
    assert public_line(load_key(path)) == line
    assert ssh_keygen("-y", "-f", path).stdout.strip() == line


def test_an_encrypted_key_needs_its_passphrase(tmp_path):
    path = openssh_key(tmp_path, passphrase="long enough")
    assert path.with_suffix(".pub").read_text().startswith(public_line(load_key(path, lambda: "long enough")))
    for ask, cause in [(None, "no passphrase"), (lambda: "", "no passphrase"), (lambda: "other", "is wrong")]:
        with pytest.raises(InputError, match=cause):
            load_key(path, ask)


def test_the_wrong_file_for_a_key_is_explained(tmp_path):
    path = openssh_key(tmp_path, "ecdsa")
    (tmp_path / "cut").write_text(path.read_text()[:200])
    for name, cause in {"key": "another type", "key.pub": "public key", "cut": "intact", "no": "be read"}.items():
        with pytest.raises(InputError, match=cause):
            load_key(tmp_path / name)


TRUST = [
    ("ada {key}", True),
    ("# team\n\n  ada\t{key} ada's \"laptop\n", True),
    ("ada,bob {key}", True),
    ('"ada,Ada L" {key}', True),
    ("bob {other}\nada {key}", True),
    ("ada {other}", False),
    ("ada {other} was {key}", False),
    ("#ada {key}", False),
    ("ada cert-authority {key}", False),
    ("ada ssh-rsa AAAAB3NzaC1yc2E {key}", False),
    ('ada namespaces="git" {key}', False),
    ('ada namespaces="" {key}', False),
    ('ada NAMESPACES="git,my files,envassay" {key}', True),
    ('ada namespaces="env?ss*" {key}', True),
    ('ada namespaces="Envassay,[e]nvassay" {key}', False),
    ('ada namespaces="*,!env*" {key}', False),
    ('ada namespaces="!git" {key}', False),
    ('bob namespaces="git" {key}\nada {key}', True),
    ('ada valid-after="20300101",valid-before="20310101",namespaces="envassay" {key}', True),
    ('ada valid-after="203006151200Z" {key}', True),
    ('ada valid-after="20300615120001Z" {key}', False),
    ('ada valid-before="20300615120000Z" {key}', True),
    ('ada valid-before="20300615115959Z" {key}', False),
    ('ada valid-before="20300615Z" {key}', False),
]


@pytest.mark.parametrize(("text", "trusted"), TRUST)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_allowed_signers(tmp_path, text, trusted, start, newline):
    path = signers_file(tmp_path, start + f"{text}\n".format(key=PUBLIC, other=OTHER).replace("\n", newline))
    assert principal_of(PUBLIC, path, NOON) == ("ada" if trusted else None)


def test_ssh_keygen_reaches_the_same_verdicts(tmp_path):
    line = public_line(generate_key(tmp_path / "key"))
    (tmp_path / "sig").write_text(ssh_keygen("-Y", "sign", "-n", "envassay", "-f", tmp_path / "key").stdout)
    verify = ["-Y", "verify", "-n", "envassay", "-I", "ada", "-s", tmp_path / "sig"]
    moment = f"-Overify-time={NOON:%Y%m%d%H%M%S}Z"
    for text, trusted in TRUST:
        path = signers_file(tmp_path, text.format(key=line, other=OTHER))
        assert (ssh_keygen(*verify, moment, "-f", path, check=False).returncode == 0) == trusted, text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{OTHER} bob@laptop", "put the signer's name first"),
        (f"cert-authority {OTHER}", "put the signer's name first"),
        ("bob", "of the form"),
        (f'bob namespaces="git {OTHER}', "of the form"),
        (f"bob {OTHER[:-8]}", "cut short"),
        (f"Bob Smith {OTHER}", "quote a name"),
        (f"bob namespaces=git {OTHER}", 'namespaces="..."'),
        (f'bob namespaces="a",namespaces="b" {OTHER}', "twice"),
        (f'bob valid-after="2030-01-01" {OTHER}', "YYYYMMDD"),
        (f'bob valid-after="20301301" {OTHER}', "YYYYMMDD"),
        (f'bob valid-after="20310101",valid-before="20300101" {OTHER}', "later than"),
    ],
)
def test_a_malformed_line_is_reported_even_after_a_match(tmp_path, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        principal_of(PUBLIC, signers_file(tmp_path, f"ada {PUBLIC}\n\n{line}\n"), NOON)
    assert caught.value.field == "line 3"


def by_the_standard(payload, payload_type="application/vnd.in-toto+json", key=KEY):
    """DSSE written out without securesystemslib."""
    signature = key.sign(f"DSSEv1 {len(payload_type)} {payload_type} {len(payload)} ".encode() + payload)
    signatures = [{"keyid": public_line(key), "sig": base64.b64encode(signature).decode()}]
    encoded = base64.b64encode(payload).decode()
    return canonical_json({"payload": encoded, "payloadType": payload_type, "signatures": signatures})


def test_a_sealed_statement_follows_the_standards_and_comes_back():
    assert by_the_standard(canonical_json(STATEMENT)) == SEALED
    assert seal(dict(reversed(SUBJECTS.items())), KIND, PREDICATE, KEY) == SEALED
    assert unseal(SEALED) == Statement(SUBJECTS, KIND, PREDICATE, PUBLIC)
    assert unseal(seal(SUBJECTS, KIND, {"seeds": {2: (), 10: ()}}, KEY)).predicate == {"seeds": {"2": [], "10": []}}


def test_changing_removing_or_inserting_any_byte_fails():
    for at, byte in enumerate(SEALED):
        for replacement in (bytes([byte ^ 1]), b"", bytes([byte]) + b" "):
            with pytest.raises(SignatureError):
                unseal(SEALED[:at] + replacement + SEALED[at + 1 :])


def test_an_envelope_that_means_the_same_or_more_fails():
    envelope = json.loads(SEALED)
    (signature,) = envelope["signatures"]
    (second,) = json.loads(seal(SUBJECTS, KIND, PREDICATE, OTHER_KEY))["signatures"]
    url_safe = signature["sig"].replace("+", "-").replace("/", "_")
    spare_bits = signature["sig"][:-3] + chr(ord(signature["sig"][-3]) + 1) + "=="
    edits = [{"sig": url_safe}, {"sig": spare_bits}, {"note": ""}, {"keyid": f"{PUBLIC} ada"}, {"keyid": OTHER}]
    lists = [[], [signature, signature], [signature, second], *([signature | edit] for edit in edits)]
    for change in [{"note": ""}, *({"signatures": signatures} for signatures in lists)]:
        with pytest.raises(SignatureError):
            unseal(canonical_json(envelope | change))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"null",
        b"[]",
        b"{}",
        b"\xff",
        b"[" * 100_000,
        b'{"payload":1}',
        SEALED + b"\n",
        SEALED.decode().encode("utf-16"),
        by_the_standard(canonical_json(STATEMENT), "application/json"),
        by_the_standard(json.dumps(STATEMENT).encode()),
        by_the_standard(b"[]"),
    ],
    ids=lambda data: sha256(data)[:6],
)
def test_anything_else_is_a_signature_error(data):
    with pytest.raises(SignatureError):
        unseal(data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"subject": STATEMENT["subject"] * 2}, "twice"),
        ({"subject": []}, "not a valid"),
        ({"subject": [{"name": "card.md", "digest": {"sha256": "abc"}}]}, "not a valid"),
        ({"predicate": []}, "not a valid"),
        ({"_type": "https://in-toto.io/Statement/v0.1"}, "canonical"),
        ({"note": ""}, "canonical"),
    ],
)
def test_a_good_signature_does_not_excuse_a_bad_statement(change, cause):
    with pytest.raises(SignatureError, match=cause):
        unseal(by_the_standard(canonical_json(STATEMENT | change)))


@pytest.mark.parametrize(("subjects", "predicate"), [({}, {}), ({"a": "A" * 64}, {}), (SUBJECTS, {"x": math.nan})])
def test_seal_refuses_what_unseal_would(subjects, predicate):
    with pytest.raises(ValueError):
        seal(subjects, KIND, predicate, KEY)
