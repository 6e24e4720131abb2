"""Runs examples/quickstart.yaml and shows what came of it."""

from tests.lab.api import documents, has_condition
from tests.lab.install import NAMESPACE, pod_logs
from tests.lab.paths import CHECKOUT
from tests.lab.shell import LabError, step, wait_for

QUICKSTART = CHECKOUT / "examples/quickstart.yaml"


def demo(lab):
    objects = list(documents(QUICKSTART))
    pod = next(item["metadata"]["name"] for item in objects if item["kind"] == "Pod")
    lab.delete("Pod", pod)  # an earlier run's has ended, and would not run again
    _show(lab, "apply", "-f", QUICKSTART)
    try:
        with step("Waiting for the resources to be Ready and the pod to run"):
            for item in objects:
                _wait_until_done(lab, item["kind"], item["metadata"]["name"])
    except LabError as error:
        raise LabError(f"{error}\n{pod_logs(lab)}") from None
    _show(lab, "get", "pods", "-n", NAMESPACE, "-o", "wide")
    _show(lab, "logs", pod)
    _show(lab, "get", "hpd,tp")
    _show(lab, "get", "topologystatus")


def _wait_until_done(lab, kind, name):
    def done():
        item = lab.get(kind, name)
        status = item.get("status", {})
        assert status.get("phase") == "Succeeded" if kind == "Pod" else has_condition(item, "Ready"), status
        return True

    wait_for(f"{kind} {name}", done, 120, interval=0.25)


def _show(lab, *args):
    command = " ".join(str(word).removeprefix(f"{CHECKOUT}/") for word in args)
    print(f"\n$ kubectl {command}\n{lab.kubectl(*args).stdout}", end="", flush=True)
