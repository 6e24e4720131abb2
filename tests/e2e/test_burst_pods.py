"""A pod in another cluster keeps its account, shows its Events, follows edits and serves a Service."""

import pytest

from tests.e2e.burst_kit import GADGET, guests, keep, labelled, needy, offer_gadgets, target, wait_refusal
from tests.e2e.kit import container, pod
from tests.lab.api import ApiError
from tests.lab.node_config import PAUSE_IMAGE
from tests.lab.shell import LabError, wait_for

pytestmark = pytest.mark.made_up_hardware


def test_accounts_events_edits_and_services(lab, kit, east, there):
    def endpoints():
        slices = lab.list("EndpointSlice", "default", "kubernetes.io/service-name=web")
        return [one["addresses"][0] for item in slices for one in item["endpoints"] or () if one["conditions"]["ready"]]

    def wait_endpoints(*wanted):
        wait_for(f"the endpoints {wanted}", lambda: endpoints() == list(wanted), 30)

    def remote(name):
        return guests(east, name)[0]

    offer_gadgets(there)
    for account in ("runner", "other", "lost"):
        keep(kit, "ServiceAccount", account)
    keep(there, "ServiceAccount", "guest")
    accounts = [
        {"namespace": "default", "name": "runner", "remoteName": "guest"},
        {"namespace": "default", "name": "lost"},
    ]
    with pytest.raises(ApiError, match=r"(?i)duplicate"):
        lab.apply(target(serviceAccounts=[accounts[0]] * 2))
    kit.ready(target(serviceAccounts=accounts, podNetwork="Shared"))
    service = keep(kit, "Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    probe = {"exec": {"command": ["cat", "/www/index.html"]}, "periodSeconds": 1, "failureThreshold": 1}
    script = "mkdir /www; echo hello >/www/index.html; exec httpd -fh /www"
    main = container("main", {GADGET: 1}, script, readinessProbe=probe)
    web, step, lost, _ = lab.apply(
        labelled(pod("web", containers=[main], serviceAccountName="runner", restartPolicy="Always"), app="web"),
        needy("step", serviceAccountName="other"),
        needy("lost", serviceAccountName="lost"),
        pod("client"),
    )
    for name in ("web", "step", "client"):
        kit.wait_phase(name, "Running")

    assert [remote(name)["spec"]["serviceAccountName"] for name in ("web", "step")] == ["guest", "default"]
    assert "does not list other" in kit.wait_event(step, "ServiceAccountNotMapped")["message"]
    wait_refusal(kit, lost, 'serviceaccount "lost" not found')
    lab.delete("Pod", "lost")
    lab.patch("Pod", "step", {"spec": {"activeDeadlineSeconds": 1}})

    ip = remote("web")["status"]["podIP"]
    wait_endpoints(ip)
    fetch = f"timeout 2 wget -qO- {service['spec']['clusterIP']}"
    wait_for("the Service", lambda: kit.exec("client", fetch) == "hello\n", 20, ignore=[LabError])
    kit.exec("web", "mv /www/index.html /")
    wait_endpoints()
    wait_for("repeats", lambda: any(event["count"] > 1 for event in kit.events(web, "Unhealthy")), 15)
    kit.exec("web", "mv /index.html /www")
    wait_endpoints(ip)
    (failure,) = kit.events(web, "Unhealthy")
    assert failure["message"].startswith("[east] Readiness probe failed: cat: can't open")
    assert failure["message"] in lab.kubectl("describe", "pod", "web").stdout
    assert kit.wait_phase("step", "Failed")["status"]["reason"] == "DeadlineExceeded"

    east.cut()
    wait_endpoints()
    lab.kubectl("label", "pod", "web", "tier=gold")
    lab.kubectl("annotate", "pod", "web", "example.com/note=$(a) b")
    east.mend()
    wait_endpoints(ip)
    wait_for("the annotation", lambda: remote("web")["metadata"]["annotations"].get("example.com/note") == "$(a) b", 10)
    assert "gold" in remote("web")["metadata"]["labels"].values()

    lab.kubectl("debug", "web", "--image=localhost/busybox:1", "--container=debugger", "--profile=general")
    assert "ephemeral container debugger" in kit.wait_event(web, "EditNotFollowed")["message"]
    lab.kubectl("set", "image", "pod/web", f"main={PAUSE_IMAGE}")
    kit.ready(target(serviceAccounts=accounts))
    wait_for("the IP to go", lambda: "podIP" not in lab.get("Pod", "web")["status"], 10)
    wait_for("a restart", lambda: lab.get("Pod", "web")["status"]["containerStatuses"][0]["restartCount"], 30)
    assert remote("web")["spec"]["containers"][0]["image"] == PAUSE_IMAGE
    assert not kit.events(web, "ServiceAccountNotMapped") and len(kit.events(web, "EditNotFollowed")) == 1
