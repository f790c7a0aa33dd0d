"""OpenSSH Ed25519 keys, and the allowed_signers file that says whose they are."""

import base64
import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    SSHPrivateKeyTypes,
    load_ssh_private_key,
    load_ssh_public_key,
)

from envassay.manifests.errors import InputError
from envassay.manifests.inputs.reading import read_text

NAMESPACE = "envassay"
KEY_TYPE = "ssh-ed25519"
MAX_KEY_BYTES = 64 * 2**10
MAX_SIGNERS_BYTES = 2**20

_MAKE_A_KEY = "make one with `ssh-keygen -t ed25519`"
_KEY = r"(?P<type>(?:ssh|ecdsa|sk)-[\w@.-]+)\s+(?P<blob>AAAA\S*)"
_SIGNER = re.compile(rf'(?P<principals>"[^"]+"|[^\s"]+)\s+(?:(?P<options>(?:[^\s"]|"[^"]*")+)\s+)??{_KEY}')
_OPTION = re.compile(
    r'(?:(?P<flag>cert-authority)|(?P<name>namespaces|valid-after|valid-before)="(?P<value>[^"]*)")(?:,(?!$)|$)', re.I
)
_TIME = re.compile(r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?(?P<utc>Z|UTC)?", re.I)


def load_key(path: Path, ask_passphrase: Callable[[], str] | None = None) -> Ed25519PrivateKey:
    """Read a private key, and call `ask_passphrase` only if it is encrypted."""
    text = read_text(path, MAX_KEY_BYTES)
    if re.search(_KEY, text):
        raise InputError(path, None, "is a public key; give the private key, usually the same name without .pub")
    try:
        key = load_ssh_private_key(text.encode(), None)
    except TypeError:  # how cryptography asks for a passphrase
        key = _decrypt(path, text, ask_passphrase)
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(path, None, f"is not an intact OpenSSH Ed25519 private key; {_MAKE_A_KEY}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(path, None, f"is a key of another type than Ed25519; {_MAKE_A_KEY}")
    return key


def generate_key(path: Path) -> Ed25519PrivateKey:
    """Write a new unencrypted key that only its owner can read. Never replace a file."""
    key = Ed25519PrivateKey.generate()
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    except OSError as error:
        raise InputError(path, None, f"cannot be created: {error.strerror}") from None
    return key


def public_line(key: Ed25519PrivateKey | Ed25519PublicKey) -> str:
    """Return the key's line in a .pub file, without a comment."""
    public = key.public_key() if isinstance(key, Ed25519PrivateKey) else key
    return public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def public_key(line: str) -> Ed25519PublicKey:
    """Parse a line such as `public_line` gives, and ignore a comment. Anything but an Ed25519 key is a ValueError."""
    key = load_ssh_public_key(line.encode()) if line.split()[:1] == [KEY_TYPE] else None
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError(f"not an {KEY_TYPE} public key")
    return key


def fingerprint(public_line: str) -> str:
    """Return what `ssh-keygen -l` prints for the key."""
    blob = public_line.split()[1]
    digest = hashlib.sha256(base64.b64decode(blob)).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def principal_of(public_line: str, allowed_signers: Path, at: datetime) -> str | None:
    """Return the first principal of the first line that lets this key sign for envassay at that time.

    The whole file is checked first, so that a mistake in it is reported whoever signed.
    """
    signers = []
    for number, line in enumerate(read_text(allowed_signers, MAX_SIGNERS_BYTES).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            try:
                signers.append(_parse_signer(line.strip()))
            except ValueError as error:
                raise InputError(allowed_signers, f"line {number}", str(error)) from None
    key = public_key(public_line)
    moment = at.astimezone(UTC).replace(microsecond=0)  # both bounds include the whole second that they name
    return next((signer.principal for signer in signers if signer.allows(key, moment)), None)


def _decrypt(path: Path, text: str, ask_passphrase: Callable[[], str] | None) -> SSHPrivateKeyTypes:
    passphrase = ask_passphrase() if ask_passphrase else ""
    if not passphrase:
        raise InputError(path, None, "is encrypted, and no passphrase was given")
    try:
        return load_ssh_private_key(text.encode(), passphrase.encode(errors="surrogateescape"))
    except (ValueError, InvalidTag):
        raise InputError(path, None, "the passphrase is wrong") from None


@dataclass(frozen=True)
class _Signer:
    principal: str
    key: Ed25519PublicKey | None
    """None for a certificate authority or another type of key."""
    namespaces: list[str]
    valid_after: datetime
    valid_before: datetime

    def allows(self, key: Ed25519PublicKey, at: datetime) -> bool:
        return self.key == key and _admits(self.namespaces, NAMESPACE) and self.valid_after <= at <= self.valid_before


def _parse_signer(line: str) -> _Signer:
    if re.match(_KEY, line):
        raise ValueError(f"the key has no principal; put the signer's name first: you@example.com {KEY_TYPE} AAAA...")
    fields = _SIGNER.match(line)
    if not fields:
        raise ValueError(f"should be one line of the form: you@example.com [options] {KEY_TYPE} AAAA...")
    principals = [name for name in fields["principals"].strip('"').split(",") if name and not name.startswith("!")]
    if not principals or _OPTION.fullmatch(fields["principals"]):
        raise ValueError("names no principal; put the signer's name first")
    options = _parse_options(fields["options"] or "")
    after = datetime.min.replace(tzinfo=UTC)
    if "valid-after" in options:
        after = _parse_time(options["valid-after"])
    before = datetime.max.replace(tzinfo=UTC)
    if "valid-before" in options:
        before = _parse_time(options["valid-before"])
    if before <= after:
        raise ValueError("valid-before must be later than valid-after")
    key = None
    if fields["type"] == KEY_TYPE and "cert-authority" not in options:
        try:
            key = public_key(f"{KEY_TYPE} {fields['blob']}")
        except ValueError:
            raise ValueError("the key is damaged or cut short; paste it again from the .pub file") from None
    return _Signer(principals[0], key, options.get("namespaces", "*").split(","), after, before)


def _parse_options(text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    while text:
        option = _OPTION.match(text)
        if not option:
            raise ValueError(
                f'{text!r:.60} is not cert-authority, namespaces="...", valid-after="..." or valid-before="..."; '
                "join principals, and options, with commas and no spaces, and quote a name that holds a space"
            )
        name = (option["flag"] or option["name"]).lower()
        if name in options:
            raise ValueError(f"{name} is given twice; keep one")
        options[name] = option["value"] or ""
        text = text[option.end() :]
    return options


def _parse_time(text: str) -> datetime:
    """Parse a time as OpenSSH does: without a Z it is in this machine's time zone, and a date alone is its midnight."""
    mistake = ValueError(f"{text!r:.60} is not a time; write YYYYMMDD or YYYYMMDDHHMM[SS], then Z for UTC")
    fields = _TIME.fullmatch(text)
    if not fields:
        raise mistake
    year, month, day, hour, minute, second = map(int, fields.groups("0")[:6])
    zone = UTC if fields["utc"] else None
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise mistake from None


def _admits(patterns: list[str], name: str) -> bool:
    """Say whether an OpenSSH pattern list admits the name.

    Only * and ? are special, and a match that starts with ! overrides every other.
    """
    matching = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)
