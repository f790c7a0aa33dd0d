"""Writes the YAML files that a user goes on to edit, and edits them without losing the user's comments."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from envassay.manifests.inputs import folders
from envassay.manifests.inputs.line_ends import GIT_ATTRIBUTES
from envassay.manifests.inputs.reading import read_yaml_text
from envassay.manifests.store.objects import write_atomically

SIGNERS_HEADING = """\
# Who may approve a release: one reviewer a line, as in git's allowed signers file.
# A name, then the contents of their Ed25519 .pub file:
#   reviewer@example.com ssh-ed25519 AAAA...
"""


def write_yaml(path: Path, heading: str, data: Mapping[str, Any]) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = None, False  # type: ignore[assignment]
    _save(path, yaml, dict(data), "".join(f"# {line}\n" for line in heading.splitlines()))


def update_yaml(path: Path, changes: Mapping[Any, Any]) -> None:
    """Set keys, each dotted or a tuple of its parts, and remove those whose value is None."""
    yaml = YAML()
    document = yaml.load(read_yaml_text(path))
    for dotted, value in changes.items():
        *parents, key = dotted.split(".") if isinstance(dotted, str) else dotted
        place = document
        for parent in parents:
            place = place.setdefault(parent, {})
        if value is None:
            place.pop(key, None)
        else:
            place[key] = value
    _save(path, yaml, document, "")


def _save(path: Path, yaml: YAML, data: object, heading: str) -> None:
    text = io.StringIO()
    yaml.width = 120
    yaml.dump(data, text)
    write_atomically(path, (heading + text.getvalue()).encode())


def write_common_files(project: Path) -> None:
    """Write what every project starts with: an empty list of signers, and git's settings."""
    (project / folders.SIGNERS).write_text(SIGNERS_HEADING, encoding="utf-8")
    (project / ".gitignore").write_text(f"{folders.OUT}/\n", encoding="utf-8")
    (project / ".gitattributes").write_text(GIT_ATTRIBUTES, encoding="utf-8")
