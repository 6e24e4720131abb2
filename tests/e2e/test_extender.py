"""The extender's routes, called as a cluster's own scheduler would call them."""

import contextlib
import http.client
import json
import socket
import ssl
import subprocess
import sys

import pytest
import yaml

from hostfit import __version__
from hostfit.extender.routes import MOST_BYTES
from tests.e2e.kit import container, pod
from tests.e2e.scheduling import fill, pinned, wait_empty, wait_free
from tests.lab.pki import Authority
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

NODES = ["node-1", "node-2"]
VERBS = ("predicates", "priorities", "preemption", "bind")


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def call(port, path, body=None, headers=None, tls=None):
    """Returns the status, and decoded JSON or else text."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    if tls:
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=20, context=tls)
    with contextlib.closing(connection):
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, payload, headers or {})
        response = connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.getheader("Content-Type") else text


class Extender:
    def __init__(self, folder):
        self.port, self.probe_port = free_ports()
        self.log = folder / "extender.log"

    @contextlib.contextmanager
    def running(self, kubeconfig, *options, until="/readyz"):
        command = [sys.executable, "-m", "hostfit", "extender", f"--kubeconfig={kubeconfig}", *options]
        command += [f"--listen=127.0.0.1:{self.port}", f"--port={self.probe_port}", "--scheduler-name=by-hand"]
        with self.log.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                wait_for("the extender", lambda: call(self.probe_port, until)[0] == 200, 30, ignore=(OSError,))
                yield self
            finally:
                process.terminate()
        assert "Traceback" not in self.log.read_text()

    def get(self, path):
        return call(self.port, path)

    def ask(self, verb, **body):
        status, reply = call(self.port, f"/scheduler/{verb}", body)
        assert status == 200, reply
        return reply


@pytest.fixture(scope="module")
def process(lab, tmp_path_factory):
    with Extender(tmp_path_factory.mktemp("extender")).running(lab.kubeconfig, "--log-level=debug") as extender:
        yield extender


@pytest.fixture
def extender(lab, kit, process):
    wait_empty(lab)

    def caught_up():
        nodes = process.get("/cache")[1]["Nodes"]
        return [node for node, seen in nodes.items() if not (seen["Closed"] or seen["Holders"])] == NODES

    wait_for("the extender's cache", caught_up, 10)
    return process


def stored(lab, name, cpus, **spec):
    return lab.apply(pinned(name, cpus, schedulerName="by-hand", **spec))[0]


def crowd_node_1(kit, extender):
    fill(kit, "node-1", pinned("first", 4), pinned("second", 5))
    wait_for("the report", lambda: extender.get("/cache?nodeName=node-1")[1]["FreeCPUs"] == {"0": 3, "1": 3}, 10)


def test_both_forms_get_the_same_answers_and_an_unknown_node_fails_only_itself(lab, kit, extender):
    crowd_node_1(kit, extender)
    asker, nodes = stored(lab, "asker", 4), lab.list("Node")
    by_name = {"Pod": asker, "Nodes": None, "NodeNames": [*NODES, "unknown"]}
    whole = {"Pod": asker, "Nodes": {"items": [*nodes, {"metadata": {"name": "unknown"}}]}, "NodeNames": None}
    for request, passed in ((by_name, (["node-2"], None)), (whole, (None, {"items": nodes[1:]}))):
        reply = extender.ask("predicates", **request)
        assert (reply["NodeNames"], reply["Nodes"], reply["Error"]) == (*passed, "")
        assert list(reply["FailedNodes"]) == ["node-1"]
        assert "needs 4 cpu (zone 0 has 3, zone 1 has 3)" in reply["FailedNodes"]["node-1"]
        assert reply["FailedAndUnresolvableNodes"] == {"unknown": "no TopologyPolicy selects the node"}
        scores = {entry["Host"]: entry["Score"] for entry in extender.ask("priorities", **request)}
        assert scores == {"node-1": 0, "node-2": 10, "unknown": 0}

    victim = lab.get("Pod", "first")
    by_uid = {"node-1": {"Pods": [{"UID": victim["metadata"]["uid"]}], "NumPDBViolations": 0}}
    for victims in (
        {"NodeNameToMetaVictims": by_uid | {"unknown": by_uid["node-1"]}},
        {"NodeNameToVictims": {node: {"Pods": [victim]} for node in ("node-1", "unknown")}},
    ):
        assert extender.ask("preemption", Pod=asker, **victims) == {"NodeNameToMetaVictims": by_uid}


def test_bind_checks_the_pod_and_the_node_again(lab, kit, extender):
    def bind(item, node):
        metadata = item["metadata"]
        pod = {"PodName": metadata["name"], "PodNamespace": "default", "PodUID": metadata["uid"]}
        return extender.ask("bind", Node=node, **pod)["Error"]

    crowd_node_1(kit, extender)
    old = stored(lab, "twice", 4)
    lab.delete("Pod", "twice")
    new = stored(lab, "twice", 4)
    assert f"there is no pod default/twice with the UID {old['metadata']['uid']}" in bind(old, "node-2")
    assert "needs 4 cpu" in bind(new, "node-1")
    assert "no TopologyPolicy selects the node" in bind(new, "unknown")
    assert "nodeName" not in lab.get("Pod", "twice")["spec"]

    assert bind(new, "node-2") == ""
    wait_free(lab, "node-2", "3/7 8/8")
    assert "already bound to node-2" in bind(new, "node-2")

    def counted_once():
        seen = extender.get("/cache")[1]["Nodes"]["node-2"]
        return (seen["Holders"], seen["InFlight"], seen["FreeCPUs"]) == (["default/twice"], [], {"0": 3, "1": 8})

    wait_for("the pod to count once", counted_once, 10)
    metrics = extender.get("/metrics")[1]
    assert 'hostfit_extender_binds_total{result="bound"} 1.0' in metrics
    assert 'hostfit_extender_binds_total{result="refused"} 4.0' in metrics
    assert 'hostfit_extender_nodes{state="open"} 2.0' in metrics


def test_bad_requests_get_an_error_that_names_the_cause(extender):
    for verb in VERBS:
        for body in (b"", b"{", b"[]", b"\xff", b'{"Pod": 1}', b'{"Other":' + b"[" * 100_000):
            status, reply = call(extender.port, f"/scheduler/{verb}", body)
            assert status == (200 if verb in ("predicates", "bind") else 400)
            assert reply["Error"].startswith("the request cannot be read: "), (verb, body[:20])
        oversized = call(extender.port, f"/scheduler/{verb}", b"", {"Content-Length": str(MOST_BYTES + 1)})
        assert oversized == (413, {"Error": "the request is larger than 128 MiB"})
    assert "neither `NodeNames` nor `Nodes`" in extender.ask("predicates", Pod=pod("lost"))["Error"]
    assert "lots" in extender.ask("predicates", Pod=pinned("greedy", "lots"), NodeNames=NODES)["Error"]
    assert extender.get("/cache?nodeName=unknown") == (400, {"Error": "the node 'unknown' has no TopologyStatus"})
    assert extender.get("/version") == (200, f"{__version__}\n")
    assert extender.ask("predicates", Pod=pinned("sound", 1), NodeNames=NODES)["NodeNames"] == NODES


def test_the_debug_log_shows_calls_and_no_environment_values(extender):
    secretive = pod("secretive", containers=[container(env=[{"name": "PASSWORD", "value": "swordfish"}])])
    secretive["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secretive)}
    for verb in VERBS:
        call(extender.port, f"/scheduler/{verb}", {"Pod": secretive, "NodeNames": NODES})
        call(extender.port, f"/scheduler/{verb}", {"Pod": secretive, "NodeNames": 1})
    assert "secretive" in extender.log.read_text()
    assert "swordfish" not in extender.log.read_text()


def test_nothing_is_answered_before_the_caches_are_in_sync(lab, tmp_path):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": lab.kubectl("create", "token", "default").stdout.strip()}
    without_rights = tmp_path / "kubeconfig"
    without_rights.write_text(yaml.safe_dump(config))
    with Extender(tmp_path).running(without_rights, until="/healthz") as extender:
        assert wait_for("its routes", lambda: extender.get("/version"), 10, ignore=(OSError,))[0] == 200
        replies = [call(extender.port, f"/scheduler/{verb}", {"Pod": pod("early"), "NodeNames": []}) for verb in VERBS]
        for status, reply in (*replies, extender.get("/cache")):
            assert status == 503 and "not in sync yet" in reply["Error"]
        assert call(extender.probe_port, "/readyz")[0] == 503


def test_off_loopback_it_does_not_start_without_certificates(kit, tmp_path):
    # Without a kubeconfig it would not listen even if the check were missing.
    listen, absent = f"--listen=0.0.0.0:{free_ports()[0]}", f"--kubeconfig={tmp_path / 'absent'}"
    for options in ((), ("--tls-cert=server.crt", "--tls-key=server.key")):
        result = kit.hostfit("extender", listen, absent, *options, check=False)
        assert result.returncode and "needs client certificates" in result.stderr


def test_with_tls_only_callers_of_its_authority_are_answered(lab, tmp_path):
    trusted, other = Authority(tmp_path / "trusted"), Authority(tmp_path / "other")
    for authority in (trusted, other):
        authority.create()
    certificate, key = trusted.issue("server", "extender", addresses=["127.0.0.1"])
    options = f"--tls-cert={certificate}", f"--tls-key={key}", f"--client-ca={trusted.certificate}"

    def version(authority):
        context = ssl.create_default_context(cafile=trusted.certificate)
        if authority:
            context.load_cert_chain(*authority.issue("client", "scheduler"))
        return call(extender.port, "/version", tls=context)

    with Extender(tmp_path).running(lab.kubeconfig, *options) as extender:
        assert version(trusted) == (200, f"{__version__}\n")
        for stranger in (None, other):
            with pytest.raises((ssl.SSLError, ConnectionError)):
                version(stranger)
        with pytest.raises(ConnectionError):
            extender.get("/version")
