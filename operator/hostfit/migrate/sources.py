"""Finds the plugins in a set of documents, and joins each DaemonSet with its configuration."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from hostfit.api.base import Json
from hostfit.migrate.placement import node_selector
from hostfit.migrate.value import Value

# Other programs' ConfigMaps need not be YAML, so only text with these words is read.
_CONFIG_WORDS = re.compile(
    r"(devicematch|numdevices|socketname)\W? ?:|\bdevices?\W? ?:(?s:.*)\bgroups\b|\A(\s*#.*\n|[-\w]+: .*\n)*domain: ",
    re.IGNORECASE,
)
_GENERIC_SETTINGS = {"domain", "listen", "log-level", "plugin-directory"}


class Peer(StrEnum):
    GENERIC = "generic-device-plugin"
    HOSTPATH = "hostpath-device-plugin"
    SMARTER = "smarter-device-manager"


@dataclass(frozen=True)
class Source:
    """One running plugin, or one configuration that nothing in the files runs."""

    peer: Peer
    origin: Value
    config: Value | None
    selector: Json = field(default_factory=dict)
    image: str = ""
    arguments: list[Value] = field(default_factory=list)
    environment: dict[str, Value] = field(default_factory=dict)

    def flags(self, name: str) -> list[Value]:
        return _flags(self.arguments, name)


@dataclass(frozen=True, eq=False)
class _Config:
    peer: Peer
    value: Value
    config_map: Value | None = None
    key: str = ""


def find_sources(documents: list[Value], warnings: list[str]) -> list[Source]:
    objects = [item for document in documents for item in _unlisted(document)]
    config_maps = [item for item in objects if _kind(item) == "ConfigMap"]
    configs = [config for item in objects for config in _configs(item)]
    sources, used = [], set()
    for item in objects:
        if _kind(item) not in ("DaemonSet", "Pod"):
            continue
        pod = item["spec"] if _kind(item) == "Pod" else item["spec"]["template"]["spec"]
        namespace = item["metadata"]["namespace"].text()
        near = [one for one in config_maps if not namespace or one["metadata"]["namespace"].text() in ("", namespace)]
        for container in pod["containers"].items():
            environment = _environment(container, near)
            arguments = _arguments(container, environment)
            mounts = list(_mounted_config_maps(pod, container))
            config = _mounted_config(mounts, [one for one in configs if one.config_map in near], arguments)
            image = container["image"].text()
            peer = config.peer if config else next((peer for peer in Peer if peer in image), None)
            has_devices = any("groups" in flag.text() for flag in _flags(arguments, "device"))
            if not (peer := Peer.GENERIC if has_devices else peer):
                continue
            bare = [one for one in configs if one.peer == peer and not one.config_map]
            if not config and len(bare) == 1 and (not has_devices or mounts or _flags(arguments, "config")):
                config = bare[0]
            if not config and not has_devices and (mounts or _flags(arguments, "config") or peer != Peer.SMARTER):
                wanted = f"the ConfigMap {mounts[0][1]['name'].text()!r}" if mounts else "its config file"
                raise container.error(f"the configuration of {peer} is not in these files: add {wanted} as a FILE")
            if pod["nodeName"]:
                warnings.append(pod["nodeName"].say("nodeName is not carried over: add a nodeSelector if it matters"))
            used.add(config)
            value = config.value if config else None
            sources.append(Source(peer, container, value, node_selector(pod), image, arguments, environment))
    sources += [Source(one.peer, one.value, one.value) for one in configs if one not in used]
    return sources


def _kind(item: Value) -> str:
    return item["kind"].text() if item.is_mapping else ""


def _unlisted(document: Value) -> Iterator[Value]:
    if _kind(document).endswith("List"):
        document = document["items"]
    elif not (document.is_list and any(map(_kind, document.items()))):
        yield document
        return
    for item in document.items():
        yield from _unlisted(item)


def _peer_of(config: Value) -> Peer | None:
    items = [item for item in (config.items() if config.is_list else [config]) if item.is_mapping]
    keys = {key.lower() for item in items for key in item.fields()}
    if config.is_list and keys & {"devicematch", "nummaxdevices"}:
        return Peer.SMARTER
    if config.is_mapping and keys & {"resourcename", "numdevices"}:
        return Peer.HOSTPATH
    if config.is_mapping and "domain" in keys and keys <= _GENERIC_SETTINGS:
        return Peer.GENERIC
    return Peer.GENERIC if keys & {"devices", "device"} or keys >= {"name", "groups"} else None


def _configs(item: Value) -> Iterator[_Config]:
    if _kind(item) == "ConfigMap":
        for key, text in item["data"].fields().items():
            for value in text.embedded() if _CONFIG_WORDS.search(text.text()) else ():
                if peer := _peer_of(value):
                    yield _Config(peer, value, item, key)
    elif not _kind(item) and (peer := _peer_of(item)):
        yield _Config(peer, item)


def _mounted_config_maps(pod: Value, container: Value) -> Iterator[tuple[Value, Value]]:
    """Each volume mount with the ConfigMap reference behind it."""
    volumes = {volume["name"].text(): volume for volume in pod["volumes"].items()}
    for mount in container["volumeMounts"].items():
        if (volume := volumes.get(mount["name"].text())) is not None:
            for holder in (volume, *volume["projected"]["sources"].items()):
                if holder["configMap"] and holder["configMap"]["name"].text() != "kube-root-ca.crt":
                    yield mount, holder["configMap"]


def _mounted_config(
    mounts: list[tuple[Value, Value]], configs: list[_Config], arguments: list[Value]
) -> _Config | None:
    found = {}
    for mount, reference in mounts:
        renamed = {item["key"].text(): item["path"].text() for item in reference["items"].items()}
        folder, only = mount["mountPath"].text(), mount["subPath"].text()
        for config in configs:
            if config.config_map and config.config_map["metadata"]["name"].text() == reference["name"].text():
                name = renamed.get(config.key) if renamed else config.key
                if name and only in ("", name):
                    found[config] = folder if only else posixpath.join(folder, name)
    if len(found) > 1:
        wanted = [posixpath.basename(flag.text()) for flag in _flags(arguments, "config")[-1:]]
        wanted = wanted or ["config", "config.yaml", "conf.yaml"]
        found = {config: path for config, path in found.items() if posixpath.basename(path) in wanted}
        if len(found) != 1:
            raise mounts[0][0].error("several configurations are mounted here: keep only the one that is in use")
    return next(iter(found), None)


def _environment(container: Value, config_maps: list[Value]) -> dict[str, Value]:
    """A variable whose value is not in the files stays a mapping: its reference."""
    data = {item["metadata"]["name"].text(): item["data"].fields() for item in config_maps}
    found: dict[str, Value] = {}
    for bulk in container["envFrom"].items():
        variables = data.get(bulk["configMapRef"]["name"].text(), {"DOMAIN": bulk})
        found |= {bulk["prefix"].text() + name: value for name, value in variables.items()}
    for variable in container["env"].items():
        reference = variable["valueFrom"]["configMapKeyRef"]
        known = data.get(reference["name"].text(), {})
        found[variable["name"].text()] = known.get(reference["key"].text(), variable["valueFrom"] or variable["value"])
    return found


def _arguments(container: Value, environment: dict[str, Value]) -> list[Value]:
    def expand(match: re.Match[str]) -> str:
        value = environment.get(match[1])
        return match[0] if value is None or value.is_mapping else value.text()

    words = [
        word.with_text(re.sub(r"\$\((\w+)\)", expand, word.text()), word.label)
        for word in (*container["command"].items(), *container["args"].items())
    ]
    if len(words) > 2 and words[0].text().endswith("sh") and words[1].text().endswith("c"):
        try:
            return [words[2].with_text(word, "the script") for word in shlex.split(words[2].text().replace("\\\n", ""))]
        except ValueError:
            pass  # Some other container's script, which is no concern of ours.
    return words


def _flags(arguments: list[Value], name: str) -> list[Value]:
    found = []
    for index, word in enumerate(arguments):
        flag, equals, text = word.text().partition("=")
        if flag.strip() in (f"--{name}", f"-{name}"):
            found += [word.with_text(text, flag)] if equals else arguments[index + 1 : index + 2]
    return found
