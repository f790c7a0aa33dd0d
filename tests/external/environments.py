"""python -m tests.external.environments [NAME...]: a virtual environment for each framework that is audited."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# The Python versions that will do, and what to install.
RECIPES = {
    "gymnasium": (("3.11", "3.12", "3.13"), ("gymnasium[mujoco]==1.4.0",)),
    "robotics-1.2.4": (("3.11",), ("gymnasium-robotics==1.2.4", "gymnasium==0.29.1", "numpy<2")),
    "robotics-1.3.1": (("3.11", "3.12"), ("gymnasium-robotics==1.3.1", "gymnasium==1.0.0", "mujoco==3.1.6")),
    "robotics-1.4.2": (("3.11", "3.12"), ("gymnasium-robotics==1.4.2", "mujoco==3.1.6")),
    "metaworld": (("3.11", "3.12"), ("metaworld==3.1.2", "packaging")),
    "pybullet": (("3.11",), ("panda-gym==3.0.7",)),
    "envpool": (("3.12",), ("envpool==1.2.7", "envpool-assets-mjlab")),
    "superdex": (("3.12",), ("superdex-lab==1.0.1",)),
}


def python_of(name: str) -> Path:
    return Path(os.environ.get("ENVASSAY_PEERS", ".peers")).absolute() / name / "bin" / "python"


def base_python(versions: tuple[str, ...]) -> str:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for version in versions:
        if found := max(pyenv.glob(f"{version}.*/bin/python"), default=None) or shutil.which(f"python{version}"):
            return str(found)
    sys.exit(f"Python {' or '.join(versions)} is needed, on the PATH or under pyenv")


def build(name: str) -> None:
    (versions, packages) = RECIPES[name]
    python = python_of(name)
    stamp = python.parents[1] / "installed"
    if not stamp.is_file() or stamp.read_text() != " ".join(packages):
        subprocess.run([base_python(versions), "-m", "venv", "--clear", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *packages], check=True)
        stamp.write_text(" ".join(packages))
    print(python, flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(RECIPES):
        sys.exit(f"There is no recipe for {min(unknown)}; choose from {', '.join(RECIPES)}")
    for wanted in sys.argv[1:] or RECIPES:
        build(wanted)
