"""Installs this checkout's hostfit into a lab of either sort."""

import sys
from pathlib import Path

from tests.lab.api import has_condition
from tests.lab.paths import CHECKOUT, INTERFACE
from tests.lab.shell import LabError, link, step, wait_for

NAMESPACE = "hostfit-system"
POD_SELECTOR = "app.kubernetes.io/name=hostfit"


def link_programs(*programs):
    for program in (*programs, Path(sys.executable).with_name("kubectl-hostfit")):
        link(INTERFACE / "bin" / program.name, program)


def install(lab, restart_pods):
    with step("Installing hostfit (kubectl apply -k manifests)"):
        old_pods = lab.list("Pod", NAMESPACE, POD_SELECTOR) if restart_pods else []
        old_kinds = _custom_kinds(lab)
        lab.kubectl("apply", "-k", CHECKOUT / "manifests")
        for wait in (False, True):
            for pod in old_pods:
                now = lab.get("Pod", pod["metadata"]["name"], NAMESPACE)
                if now and now["metadata"]["uid"] == pod["metadata"]["uid"]:
                    lab.delete("Pod", pod["metadata"]["name"], NAMESPACE, grace=2, wait=wait)
        wait_for("the CRDs", lambda: all(has_condition(crd, "Established") for crd in lab.list("crd")))
        if _custom_kinds(lab) != old_kinds:
            lab.notice_new_kinds()
        try:
            wait_for("hostfit's operator", lambda: _operator_is_up(lab, restart_pods), 120, interval=0.25)
        except LabError as error:
            raise LabError(f"{error}\n{pod_logs(lab)}") from None


def switch_csi(lab, is_on):
    """What the component csi does to an install. A later `install` leaves it as it is."""
    objects, setting = CHECKOUT / "manifests/components/csi/objects", "HOSTFIT_CSI=true" if is_on else "HOSTFIT_CSI-"
    if is_on:
        lab.kubectl("apply", "-k", objects)
    lab.kubectl("set", "env", f"--namespace={NAMESPACE}", "deployment/hostfit-operator", setting)
    wait_for("hostfit's operator", lambda: _operator_is_up(lab, False), 120, interval=0.25)
    if not is_on:
        lab.kubectl("delete", "--ignore-not-found", "-k", objects)


def pod_logs(lab, lines=60):
    """The state and the last lines of every pod of hostfit."""
    parts = []
    for pod in lab.list("Pod", NAMESPACE, POD_SELECTOR):
        name = pod["metadata"]["name"]
        parts.append(f"==> pod {name} on {pod['spec'].get('nodeName')}: {pod['status'].get('phase')} <==")
        for container in pod["status"].get("containerStatuses", []):
            parts.append(f"{container['name']}: {container['state']}, {container['restartCount']} restarts")
            for previous in (True, False) if container["restartCount"] else (False,):
                try:
                    parts.append(lab.logs(name, NAMESPACE, container=container["name"], previous=previous, tail=lines))
                except LabError as error:
                    parts.append(f"No log: {error}")
    return "\n".join(parts)


def _custom_kinds(lab):
    return {crd["metadata"]["uid"] for crd in lab.list("crd")}


def _operator_is_up(lab, pods_are_new):
    pods = lab.list("Pod", NAMESPACE, f"{POD_SELECTOR},app.kubernetes.io/component=operator")
    containers = [container for pod in pods for container in pod["status"].get("containerStatuses", [])]
    if pods_are_new and any(container["restartCount"] and "waiting" in container["state"] for container in containers):
        raise LabError("hostfit's operator keeps crashing.")
    deployment = lab.get("Deployment", "hostfit-operator", NAMESPACE)
    assert deployment, "the manifests have no Deployment hostfit-operator"
    status, replicas = deployment["status"], deployment["spec"]["replicas"]
    assert status.get("observedGeneration") == deployment["metadata"]["generation"], status
    assert status.get("updatedReplicas") == status.get("availableReplicas") == replicas, status
    # The Deployment's status lags behind pods that were just deleted.
    return pods and all(has_condition(pod, "Ready") and "deletionTimestamp" not in pod["metadata"] for pod in pods)
