"""Merges the kubeconfig files and chooses a context as kubectl does.

In kubectl the first file's current context wins, but in the official Python client the last file's does. That client
also looks for a user's certificate beside the cluster's file, where kubectl looks beside the user's.
"""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hostfit.api.base import Json
from hostfit.api.text import some
from hostfit.documents.kubeconfig import E, entry_of, unknown_fields
from hostfit.documents.reader import DocumentLimitError, MalformedError, load, text_of
from hostfit.kube.access import USUAL_KUBECONFIG
from hostfit.kube.errors import AccessError

log = logging.getLogger(__name__)


@dataclass
class Kubeconfig:
    files: list[str] = field(default_factory=list)
    current: str = ""
    namespaces: dict[str, str] = field(default_factory=dict)
    """Each context's namespace."""
    entries: dict[tuple[str, str], tuple[Json, Path]] = field(default_factory=dict, repr=False)
    """Each cluster, user and context by kind and name, with its file. The first file that has one gives all of it."""

    @property
    def path(self) -> str:
        return os.pathsep.join(self.files)

    def choose(self, context: str | None) -> str:
        chosen, known = context or self.current, f"Its contexts: {some(list(self.namespaces), 8) or 'none'}"
        if not chosen:
            raise AccessError(f"the kubeconfig {self.path} has no current context: give --context. {known}")
        if chosen not in self.namespaces:
            raise AccessError(f"the kubeconfig {self.path} has no context {chosen!r}. {known}")
        return chosen

    def entry(self, kind: str, name: str, model: type[E]) -> tuple[E, Path]:
        """Raises ValueError. Only the entries in use are checked, so that a bad one does not stop the others."""
        if (kind, name) not in self.entries:
            known = some([one for its_kind, one in self.entries if its_kind == kind], 8) or "none"
            raise ValueError(f"there is no {kind} {name!r}. Its {kind}s: {known}" if name else f"it names no {kind}")
        fields, file = self.entries[kind, name]
        for key in unknown_fields(fields, model):
            log.warning("warning: the %s %r of the kubeconfig %s has the unknown field %r", kind, name, file, key)
        try:
            return entry_of(fields, model), file
        except ValueError as error:
            raise ValueError(f"the {kind} {name!r} is invalid: {error}") from None


def _named(content: Any, kind: str, file: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    try:
        for item in content.get(f"{kind}s") or ():
            if (name := str(item.get("name", ""))) in found:
                raise AccessError(f"the kubeconfig {file} has two {kind}s named {name!r}: keep one")
            found[name] = {**(item.get(kind) or {})}
    except (AttributeError, TypeError) as error:
        raise AccessError(f"{file} is not a kubeconfig: it has no list of named {kind}s") from error
    return found


def _content(file: str) -> Any:
    with Path(file).open("rb") as stream:
        # kubectl takes the later of two values for a key, so that is no reason to stop.
        documents = load(text_of(stream, file), file, lambda clash: log.warning("warning: the kubeconfig %s", clash))
    if len(documents) > 1:
        raise AccessError(
            f"the kubeconfig {file} has a second document, at line {documents[1].line}: put each into a file of its"
            " own, and list them in KUBECONFIG"
        )
    return documents[0].value if documents else None


def read_kubeconfig(path: str | None) -> Kubeconfig:
    path = path or os.environ.get("KUBECONFIG") or USUAL_KUBECONFIG
    merged = Kubeconfig()
    for file in map(os.path.expanduser, filter(None, path.split(os.pathsep))):
        try:
            content = _content(file)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise AccessError(f"cannot read the kubeconfig {file}: {error.strerror}") from error
        except DocumentLimitError as error:
            raise AccessError(f"the kubeconfig {error}") from error
        except MalformedError as error:  # The error's text would quote the file, which contains secrets.
            raise AccessError(f"the kubeconfig {file} is not YAML, at line {error.line}") from None
        if content is None:
            continue
        for kind in ("context", "cluster", "user"):
            for name, fields in _named(content, kind, file).items():
                merged.entries.setdefault((kind, name), (fields, Path(file).absolute()))
                if kind == "context":
                    merged.namespaces.setdefault(name, str(fields.get("namespace") or "default"))
        merged.files.append(file)
        merged.current = merged.current or str(content.get("current-context") or "")
    if not merged.files:
        raise AccessError(f"the kubeconfig {path} is missing or empty: give --kubeconfig, or set KUBECONFIG")
    return merged
