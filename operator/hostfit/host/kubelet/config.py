"""Works out the kubelet's settings from its configuration, in the order in which the kubelet applies it."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hostfit.api.cpuset import format_cpuset, parse_cpuset
from hostfit.api.kubelet import KubeletSettings, Source
from hostfit.host.fs.root import HostRoot
from hostfit.host.kubelet.checkpoints import ManagerState, decode_state
from hostfit.host.kubelet.process import KubeletProcess, find_kubelets

Config = dict[str, Any]

_DEFAULTS: Config = {
    "topologyManagerPolicy": "none",
    "topologyManagerScope": "container",
    "topologyManagerPolicyOptions": {},
    "cpuManagerPolicy": "none",
    "cpuManagerPolicyOptions": {},
    "reservedSystemCPUs": "",
    "memoryManagerPolicy": "None",
    "featureGates": {},
}
_TEXT_FLAGS = {
    "--topology-manager-policy": "topologyManagerPolicy",
    "--topology-manager-scope": "topologyManagerScope",
    "--cpu-manager-policy": "cpuManagerPolicy",
    "--reserved-cpus": "reservedSystemCPUs",
    "--memory-manager-policy": "memoryManagerPolicy",
}
_MAP_FLAGS = {
    "--topology-manager-policy-options": "topologyManagerPolicyOptions",
    "--cpu-manager-policy-options": "cpuManagerPolicyOptions",
}
_STATE_FILES = {"cpuManagerPolicy": "cpu_manager_state", "memoryManagerPolicy": "memory_manager_state"}
_ADMISSION_GATES = (
    "CPUManager",
    "MemoryManager",
    "TopologyManager",
    "PodLevelResource",
    "InPlacePodVerticalScaling",
    "KubeletPodResources",
    "DRAExtendedResource",
    "SidecarContainers",
    "AllAlpha",
    "AllBeta",
)


class _Unknown(Exception):
    """The running configuration is unknown. The message goes into a status, so it must not vary between reads."""


def settings_from_config(config: Config, source: Source) -> KubeletSettings:
    """Pick the settings out of a whole KubeletConfiguration. Raises ValueError if one is malformed."""
    values = {key: config.get(key) or default for key, default in _DEFAULTS.items()}
    for key, default in _DEFAULTS.items():
        if not isinstance(values[key], type(default)):
            raise ValueError(f"{key} has the wrong type")
    values["reservedSystemCPUs"] = format_cpuset(parse_cpuset(values["reservedSystemCPUs"]))
    values["featureGates"] = {
        gate: on for gate, on in values["featureGates"].items() if any(word in str(gate) for word in _ADMISSION_GATES)
    }
    return KubeletSettings.model_validate({**values, "source": source})


def read_settings(root: HostRoot, kubelet_root: str) -> KubeletSettings:
    """Learn the settings from the node's files. What they do not prove stays None, and `problem` says why."""
    proven = _proven_policies(root, kubelet_root)
    try:
        config = _running_config(root, _the_kubelet(root, kubelet_root))
        for key, policy in proven.items():
            # The files were edited since the kubelet started, so none of them can be relied on.
            if (config.get(key) or _DEFAULTS[key]) != policy:
                raise _Unknown(f"the kubelet's configuration and {_STATE_FILES[key]} disagree on {key}")
        return settings_from_config(config, "files")
    except _Unknown as error:
        problem = str(error)
    except ValueError:
        problem = "the kubelet's configuration holds a malformed setting"
    return KubeletSettings.model_validate({**proven, "source": "files" if proven else "unknown", "problem": problem})


def certificate_paths(root: HostRoot, kubelet_root: str) -> list[str]:
    """Where the kubelet's self-signed certificate may be. A moved root does not move the default of --cert-dir."""
    directories = [f"{kubelet_root}/pki", "/var/lib/kubelet/pki"]
    with contextlib.suppress(_Unknown):
        kubelet = _the_kubelet(root, kubelet_root)
        if directory := kubelet.value("--cert-dir"):
            directories.insert(0, kubelet.absolute(directory))
    return [f"{directory}/kubelet.crt" for directory in dict.fromkeys(directories)]


def runtime_socket(root: HostRoot, kubelet_root: str) -> str | None:
    """The path of the container runtime's socket, if the kubelet's flags or files name one."""
    with contextlib.suppress(_Unknown):
        kubelet = _the_kubelet(root, kubelet_root)
        endpoint = kubelet.value("--container-runtime-endpoint")
        endpoint = endpoint or _running_config(root, kubelet).get("containerRuntimeEndpoint")
        return endpoint.removeprefix("unix://") if isinstance(endpoint, str) else None
    return None


def _proven_policies(root: HostRoot, kubelet_root: str) -> dict[str, str]:
    # The kubelet refuses to start with a policy other than the one in its state file.
    proven = {}
    for key, name in _STATE_FILES.items():
        try:
            proven[key] = decode_state(
                Path(root.local(f"{kubelet_root}/{name}")).read_bytes(), ManagerState
            ).policy_name
        except (OSError, ValueError):
            continue
    return proven


def _the_kubelet(root: HostRoot, kubelet_root: str) -> KubeletProcess:
    kubelets = find_kubelets(root)
    if not kubelets:
        raise _Unknown("no kubelet process is visible (k3s embeds it), so its flags cannot be read")
    if len(kubelets) > 1:
        kubelets = [
            one for one in kubelets if Path(one.value("--root-dir") or "/var/lib/kubelet") == Path(kubelet_root)
        ]
    if len(kubelets) != 1:
        raise _Unknown(f"several kubelets are running, and it is unclear which one uses {kubelet_root}")
    return kubelets[0]


def _running_config(root: HostRoot, kubelet: KubeletProcess) -> Config:
    config: Config = {}
    if file := kubelet.value("--config"):
        config = _load(root, kubelet.absolute(file), "--config file")
    if directory := kubelet.value("--config-dir"):
        try:
            drop_ins = list(_drop_ins(root, kubelet.absolute(directory)))
        except OSError as error:
            raise _Unknown(f"the kubelet's --config-dir cannot be read ({type(error).__name__})") from error
        for path in drop_ins:
            config = _merge_patch(config, _load(root, path, f"drop-in {Path(path).name}"))
    return _apply_flags(config, kubelet)


def _drop_ins(root: HostRoot, directory: str) -> Iterator[str]:
    # The kubelet also walks subdirectories, in name order, but does not follow symlinks to them.
    for entry in sorted(Path(root.local(directory)).iterdir()):
        if not entry.is_symlink() and entry.is_dir():
            yield from _drop_ins(root, f"{directory}/{entry.name}")
        elif entry.name.endswith(".conf"):
            yield f"{directory}/{entry.name}"


def _load(root: HostRoot, path: str, what: str) -> Config:
    try:
        content = Path(root.local(path)).read_bytes()
    except OSError as error:
        raise _Unknown(f"the kubelet's {what} cannot be read ({type(error).__name__})") from error
    try:
        config = json.loads(content)  # Try JSON first, because PyYAML refuses JSON that is indented with tabs.
    except ValueError:
        import yaml

        try:
            config = next(yaml.safe_load_all(content), None)  # The kubelet reads the first document only.
        except yaml.YAMLError as error:
            raise _Unknown(f"the kubelet's {what} is neither YAML nor JSON") from error
    if not isinstance(config, dict):
        raise _Unknown(f"the kubelet's {what} holds no configuration")
    return config


def _merge_patch(target: object, patch: Config) -> Config:
    """Apply a JSON merge patch (RFC 7386)."""
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge_patch(merged.get(key), value) if isinstance(value, dict) else value
    return merged


def _apply_flags(config: Config, kubelet: KubeletProcess) -> Config:
    # Gates are merged with those of the files, while an options flag replaces the whole map.
    gates = {gate: _boolean(text) for gate, text in _pairs(kubelet.values("--feature-gates")).items()}
    config = _merge_patch(config, {"featureGates": gates}) if gates else dict(config)
    for flag, key in _TEXT_FLAGS.items():
        if (value := kubelet.value(flag)) is not None:
            config[key] = value
    for flag, key in _MAP_FLAGS.items():
        if values := kubelet.values(flag):
            config[key] = _pairs(values)
    return config


def _pairs(values: list[str]) -> dict[str, str]:
    pairs = (pair.split("=", 1) for value in values for pair in value.split(",") if pair)
    return {key.strip(): text.strip() for key, text in pairs}


def _boolean(text: str) -> bool:
    if text.lower() not in ("1", "t", "true", "0", "f", "false"):  # These are Go's spellings.
        raise ValueError(f"{text!r} is not true or false")
    return text.lower() in ("1", "t", "true")
