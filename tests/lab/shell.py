"""Running programs, waiting for things and telling the user about it."""

import contextlib
import fcntl
import os
import pprint
import shlex
import subprocess
import sys
import time

from tests.lab.paths import SEARCH_PATH


class LabError(Exception):
    """The lab could not do what was asked. The message says why."""


class WaitTimeout(LabError, AssertionError):
    """What was waited for did not happen."""


def run(*command, stdin=None, check=True, timeout=120, env=None, cwd=None):
    """Run a program with the lab's programs on PATH, and return a CompletedProcess with text output."""
    command = [str(word) for word in command]
    environment = {**os.environ, "PATH": f"{SEARCH_PATH}:{os.environ.get('PATH', '')}", **(env or {})}
    try:
        result = subprocess.run(
            command, input=stdin or "", capture_output=True, text=True, timeout=timeout, env=environment, cwd=cwd
        )
    except subprocess.TimeoutExpired as error:
        raise LabError(f"`{shlex.join(command)}` did not end within {timeout} s:\n{error.stderr or ''}") from None
    if check and result.returncode:
        output = (result.stdout[-3000:] + result.stderr[-3000:]).strip()
        raise LabError(f"`{shlex.join(command)}` exited with {result.returncode}:\n{output}")
    return result


def wait_for(description, fn, timeout=60, *, interval=0.1, ignore=()):
    """Call `fn` until it returns something truthy, and return that.

    A failed `assert` in `fn`, or an exception of a class in `ignore`, counts as "not yet".
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := fn():
                return last
        except (AssertionError, *ignore) as error:
            last = error
        if time.monotonic() > deadline:
            shown = f"{type(last).__name__}: {last}" if isinstance(last, Exception) else pprint.pformat(last)
            raise WaitTimeout(f"Waited {timeout} s for {description}. Last seen: {shown}")
        time.sleep(interval)


def say(message):
    sys.stderr.write(f"lab: {message}\n")
    sys.stderr.flush()


@contextlib.contextmanager
def step(message):
    """Announce slow work, and how long it took."""
    say(f"{message} ...")
    started = time.monotonic()
    yield
    say(f"{message}: done in {time.monotonic() - started:.1f} s")


@contextlib.contextmanager
def locked(path):
    """Keep other processes out while the block runs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for the command that holds {path}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def write(path, text, mode=0o644):
    """Replace a file in one step, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.touch(mode)
    draft.write_text(text)
    draft.replace(path)


def read(path):
    """A file's text, or "" if there is no such file."""
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)
