"""The last release, taken from the checkout's history, for the tests that upgrade from it."""

import tempfile

from tests.lab import build
from tests.lab.paths import CACHE, CHECKOUT
from tests.lab.shell import LabError, locked, run

COMMIT = "676e80e"
IMAGE = f"localhost/hostfit:{COMMIT}"
# Older API servers refuse its CRDs, for the estimated cost of their rules.
OLDEST_MINOR = 34


def source():
    """A folder with the release's files."""
    folder = CACHE / "releases" / COMMIT
    with locked(CACHE / "releases.lock"):
        if not folder.exists():
            if run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}", cwd=CHECKOUT, check=False).returncode:
                raise LabError(f"This clone lacks the released commit {COMMIT}. Run `git fetch --unshallow`.")
            folder.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                run("git", "archive", "--prefix=source/", f"--output={scratch}/source.tar", COMMIT, cwd=CHECKOUT)
                run("tar", "--extract", "--file=source.tar", cwd=scratch)
                run("mv", f"{scratch}/source", folder)
    return folder


def image():
    return build.hostfit_image(source(), IMAGE, f"release-{COMMIT}")
