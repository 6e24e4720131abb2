"""Helm, and hostfit as pip installs it."""

import json
import shutil
import sys

from tests.lab.api import documents
from tests.lab.paths import CHECKOUT
from tests.lab.shell import run
from tests.lab.tools import helm_program

CHART = CHECKOUT / "charts/hostfit"
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")


def helm(lab, *arguments, values=None, check=True):
    own = [f"--kubeconfig={lab.kubeconfig}", *(["--values=-"] if values else [])]
    return run(helm_program(), *arguments, *own, stdin=json.dumps(values), check=check, timeout=180)


def by_name(text):
    objects = list(documents(text))
    named = {(item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"]): item for item in objects}
    assert len(named) == len(objects)
    return named


def repository(folder):
    """A git repository of what the package is built from, uncommitted edits included."""
    for name in ("operator", "manifests", "crds"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], ["commit", "--message=test"]):
        run("git", *identity, *command, cwd=folder)
    return folder


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, f"--wheel-dir={folder}", CHECKOUT)
    (built,) = folder.glob("*.whl")
    return built


def installed(source, folder):
    """Installs the package, and returns what runs its `hostfit manifests`, with no kubectl on the path."""
    run(*PIP, "install", *OFFLINE, "--no-compile", f"--target={folder}", source)
    options = {"env": {"PYTHONPATH": str(folder), "PATH": ""}, "cwd": folder.parent}
    assert run(sys.executable, "-c", "import hostfit; print(hostfit.__file__)", **options).stdout.startswith(
        str(folder)
    )
    return lambda *flags: run(folder / "bin/hostfit", "manifests", *flags, **options).stdout
