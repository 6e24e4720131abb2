"""Which context of which files kubectl would use: the first file chooses, and in the official client the last."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from hostfit.api.conditions import some
from hostfit.kube.errors import AccessError


@dataclass
class Kubeconfig:
    files: list[str] = field(default_factory=list)
    current: str = ""
    namespaces: dict[str, str] = field(default_factory=dict)
    """By context."""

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


def read_kubeconfig(path: str | None) -> Kubeconfig:
    path = path or os.environ.get("KUBECONFIG") or "~/.kube/config"
    merged = Kubeconfig()
    for file in map(os.path.expanduser, filter(None, path.split(os.pathsep))):
        try:
            content = yaml.safe_load(Path(file).read_bytes())
            if content is None:
                continue
            for item in content.get("contexts") or ():
                merged.namespaces.setdefault(str(item["name"]), str(item["context"].get("namespace") or "default"))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise AccessError(f"cannot read the kubeconfig {file}: {error.strerror}") from error
        except yaml.YAMLError as error:  # Its text would quote the file, which holds secrets.
            mark = getattr(error, "problem_mark", None)
            place = f", at line {mark.line + 1}" if mark else ""
            raise AccessError(f"the kubeconfig {file} is not YAML{place}") from error
        except (AttributeError, KeyError, TypeError) as error:
            raise AccessError(f"{file} is not a kubeconfig: it has no list of named contexts") from error
        merged.files.append(file)
        merged.current = merged.current or str(content.get("current-context") or "")
    if not merged.files:
        raise AccessError(f"the kubeconfig {path} is missing or empty: give --kubeconfig, or set KUBECONFIG")
    return merged
