"""What goes wrong in hostfit and in Kubernetes during the soak."""

import time
from functools import partial

from tests.lab.shell import LabError

# client-go resets a watch's backoff only after two quiet minutes. With more restarts than that, kube-scheduler and
# kube-controller-manager are blind for up to a minute each time, and little gets done.
API_QUIET_SECONDS = 130
CONTAINERS = {
    "operator": "operator",
    "extender": "scheduler",
    "kube-scheduler": "scheduler",
    "agent": "agent",
    "disks": "disks",
}


def kill(work, container):
    kit, component = work.kit, CONTAINERS[container]
    leads = component in ("operator", "scheduler")
    try:
        victim = kit.leader(component) if leads else work.rng.choice(kit.pods_of(component))
        kit.signal(component, container, "SIGKILL", only=victim)
    except (LabError, LookupError):
        return False  # It is being replaced, or has not come back from the last time.
    if container == "agent":
        work.accidents.note(victim["spec"]["nodeName"], "an agent was killed")
    return True


def restart_kubelet(work):
    node = work.rng.choice(work.lab.default_nodes)
    work.lab.node(node).restart_kubelet(wait=False)
    work.accidents.note(node, "a kubelet was killed")
    return True


def restart_api_server(work):
    if time.monotonic() < work.api_restarted_at + API_QUIET_SECONDS:
        return False
    work.api_restarted_at = time.monotonic()
    work.lab.stop_api_server()
    work.lab.start_api_server()
    return True


KILLS = {f"{container} killed": partial(kill, container=container) for container in CONTAINERS}
RESTARTS = {"kubelet restarted": restart_kubelet, "API server restarted": restart_api_server}


def in_turn(rng, choices):
    """Each once in a random order, over and over."""
    while True:
        yield from rng.sample(list(choices.items()), len(choices))
