"""What the soak does to hostfit and to Kubernetes."""

from functools import partial

from tests.lab.shell import LabError

CONTAINERS = {
    "operator": "operator",
    "extender": "scheduler",
    "kube-scheduler": "scheduler",
    "agent": "agent",
    "disks": "disks",
}


def kill(kit, rng, container):
    component = CONTAINERS[container]
    leads = component in ("operator", "scheduler")
    victim = kit.leader(component) if leads else rng.choice(kit.pods_of(component))
    try:
        kit.signal(component, container, "SIGKILL", only=victim)
    except LabError:
        return False  # It has not come back from the last time.
    return True


def restart_kubelet(kit, rng):
    kit.lab.node(rng.choice(kit.lab.default_nodes)).restart_kubelet(wait=False)
    return True


def restart_api_server(kit, _):
    kit.lab.stop_api_server()
    kit.lab.start_api_server()
    return True


KILLS = {f"{container} killed": partial(kill, container=container) for container in CONTAINERS}
RESTARTS = {"kubelet restarted": restart_kubelet, "API server restarted": restart_api_server}


def in_turn(rng, faults):
    """Each once in a random order, over and over."""
    while True:
        yield from rng.sample(list(faults.items()), len(faults))
