"""k8s-hostpath-device-plugin: one path, counted by a plugin and mounted by a webhook."""

from hostfit.api.base import Json
from hostfit.api.hostpathdevice import MAX_SHARES
from hostfit.migrate.draft import Draft, absolute_path, literal, shared
from hostfit.migrate.value import Value

_TYPES = ("Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")


def drafts(config: Value, warnings: list[str]) -> list[Draft]:
    host, mount, count = config["hostPath"], config["volumeMount"], config["numDevices"]
    warnings += config.unknown_keys(
        "resourceName", "socketName", "numDevices", "hostPath", "volumeMount", "healthCheckInterval", "spec"
    )
    warnings += host.unknown_keys("path", "type")
    warnings += mount.unknown_keys(
        "name", "mountPath", "readOnly", "subPath", "subPathExpr", "mountPropagation", "recursiveReadOnly"
    )
    if host and config["spec"]:
        warnings.append(config["spec"].say("spec is left out, since hostPath takes its place"))
    source, target = host["path"], mount["mountPath"]
    if not host and config["spec"]:  # The plugin's early format.
        mount = config["spec"]
        warnings += mount.unknown_keys("hostPath", "containerPath", "readOnly")
        source, target = mount["hostPath"], mount["containerPath"]
    if (shares := count.number(MAX_SHARES)) < 1:
        raise count.wrong("write how many containers may hold the path, 1 or more")
    if mount["subPathExpr"].text():
        raise mount["subPathExpr"].wrong("a device cannot differ by pod, so remove it or write subPath")
    if (kind := host["type"].text()) and kind not in _TYPES:
        raise host["type"].wrong(f"write one of {', '.join(_TYPES)}")
    path = absolute_path(source)
    if kind.endswith("OrCreate"):
        warnings.append(host["type"].say(f"hostfit does not create {path}: it is offered where it exists"))
    if kind.endswith("Device"):
        warnings.append(host["type"].say(f"holders may now open {path}, which the plugin only mounted"))
    if below := mount["subPath"].text():
        path, kind = absolute_path(mount["subPath"].with_text(f"{path.rstrip('/')}/{below}", "subPath")), ""
        warnings.append(mount["subPath"].say(f"the device is {path}: it must exist, and only it is protected"))
    if (recursive := mount["recursiveReadOnly"]).text() not in ("", "Disabled"):
        warnings.append(recursive.say("recursiveReadOnly is left out: a device plugin's mounts have no such setting"))
    # To hostfit, a trailing slash would mean "keep the base name".
    entry: Json = {"path": literal(path), "containerPath": absolute_path(target).rstrip("/") or "/"}
    if kind:
        entry["type"] = kind.removesuffix("OrCreate")
    if not kind.endswith("Device"):
        entry |= _propagation(mount["mountPropagation"], warnings)
    if mount["readOnly"].flag():
        entry |= {"readOnly": True, "permissions": "r"} if kind.endswith("Device") else {"readOnly": True}
    warnings.append(
        source.say(
            f"protect also refuses hostPath volumes of the parents of {path}, and lets names that merely start alike"
            " pass. Delete the plugin's MutatingWebhookConfiguration before its webhook, or no pod can be created"
        )
    )
    name = config["resourceName"]
    return [Draft(name, name.text().strip(), [shared(entry, shares)], {"protect": True})]


def _propagation(value: Value, warnings: list[str]) -> Json:
    if (mode := value.text()) in ("", "None"):
        return {}
    if mode not in ("HostToContainer", "Bidirectional"):
        raise value.wrong("write None, HostToContainer or Bidirectional")
    if mode == "Bidirectional":
        warnings.append(value.say("Bidirectional becomes HostToContainer: the node will not see a container's mounts"))
    warnings.append(value.say("mountPropagation needs a container runtime with CDI, and is offered only on such nodes"))
    return {"mountPropagation": "HostToContainer"}
