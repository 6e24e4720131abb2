"""Plain kubectl reaches a pod in another cluster through its virtual node, and nobody else does."""

import base64
import json
import pty
import random
import sys
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

import pytest
from cryptography import x509
from kubernetes import client, config, stream

from tests.e2e.burst_kit import GADGET, guests, job, keep, labelled, needy, offer_gadgets, popen_kubectl, target
from tests.e2e.kit import condition, container, pod
from tests.lab.api import ApiError, has_condition
from tests.lab.install import NAMESPACE
from tests.lab.pki import Authority
from tests.lab.shell import LabError, run, wait_for

pytestmark = pytest.mark.made_up_hardware

SERVING = "mkdir /www; hostname >/www/index.html; httpd -h /www; echo started; while read line; do echo got $line; done"


def server(name, **labels):
    """It serves its name on port 80, and answers each line of its input."""
    return labelled(pod(name, containers=[container("main", {GADGET: 1}, SERVING, stdin=True)]), **labels)


def address_of(lab):
    return lab.get("Node", "hostfit-east")["status"]["addresses"][0]["address"]


def wait_exec(kit, name, timeout=30):
    wait_for("exec to work", lambda: kit.exec(name, "hostname") == f"{name}\n", timeout, ignore=[LabError])


@pytest.mark.main_path
def test_logs_exec_attach_cp_and_port_forward(lab, kit, east, there, tmp_path):
    offer_gadgets(there)
    kit.ready(target())
    twice = "test -e /state/ran && { echo second; exec sleep 999; }; touch /state/ran; echo first"
    main = container("main", {GADGET: 1}, twice, volumeMounts=[{"name": "state", "mountPath": "/state"}])
    again = pod("again", containers=[main], volumes=[{"name": "state", "emptyDir": {}}], restartPolicy="Always")
    lab.apply(job(needy("batch", "echo done")), labelled(again))
    kit.start(server("web", app="web"))
    wait_for("its log", lambda: lab.kubectl("logs", "-l", "app=web").stdout == "started\n", 10)

    # This stream's reader never reads, while all the others run.
    stalled = popen_kubectl(kit, "exec", "web", "--", "cat", "/dev/zero")
    assert stalled.stdout.read(1) == b"\0"

    following = popen_kubectl(kit, "logs", "-f", "web")
    assert following.stdout.readline() == b"started\n"
    attached = popen_kubectl(kit, "attach", "-iq", "web", bufsize=0)
    attached.stdin.write(b"hello\n")
    assert attached.stdout.readline() == following.stdout.readline() == b"got hello\n"
    assert kit.hostfit("logs", "web", "--tail=1").stdout == "got hello\n"

    words = ["a b", "", "c;d&e=+%41#", "é\n", "x" * 20000]
    script = 'cat; printf "<%s>" "$@"; echo failed >&2; exit 7'
    for websockets in ("true", "false"):
        kubectl = [lab.kubectl_program, f"--kubeconfig={lab.kubeconfig}", "exec", "-i", "web", "--", "sh", "-c", script]
        environment = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": websockets}
        result = run(*kubectl, "sh", *words, stdin="input", env=environment, check=False)
        assert (result.returncode, result.stdout) == (7, "input" + "".join(f"<{word}>" for word in words))
        assert result.stderr.startswith("failed\n")
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "rb") as terminal:
        assert popen_kubectl(kit, "exec", "-it", "web", "--", "tty", stdin=terminal).stdout.read(9) == b"/dev/pts/"
    # For this client the API server passes a WebSocket through to the node.
    with config.new_client_from_config(str(lab.kubeconfig)) as python_client:
        connect = client.CoreV1Api(python_client).connect_get_namespaced_pod_exec
        assert stream.stream(connect, "web", "default", command=["hostname"], stdout=True) == "web\n"

    data = random.Random(1).randbytes(3 * 2**20)
    (tmp_path / "out").write_bytes(data)
    lab.kubectl("cp", tmp_path / "out", "web:/www/data")
    lab.kubectl("cp", "web:/www/data", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == data
    local = popen_kubectl(kit, "port-forward", "--address=127.0.0.1", "web", ":80").stdout.readline().split()[2]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://{local.decode()}/data", timeout=30).read() == data

    assert lab.kubectl("logs", "job/batch").stdout == "done\n"
    # A network plugin would route this range via an InternalIP.
    lab.patch("Node", "hostfit-east", {"spec": {"podCIDR": "10.90.0.0/24"}})
    wait_for("a Hostname", lambda: lab.get("Node", "hostfit-east")["status"]["addresses"][0]["type"] == "Hostname", 10)
    wait_for("a restart", lambda: lab.logs("again") == "second\n", 30, ignore=[ApiError])
    assert lab.kubectl("logs", "--previous", "again").stdout == "first\n"
    assert "previous terminated container" in lab.kubectl("logs", "--previous", "web", check=False).stderr
    assert stalled.poll() is None
    lab.delete("Pod", "web")
    assert following.wait(20) == 0


def grant(kit, account, verbs, node):
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": account}}
    rules = [{"apiGroups": [""], "resources": ["nodes/proxy"], "verbs": verbs, "resourceNames": [node]}]
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": "default"}, {"kind": "Group", "name": account}]
    keep(kit, "ServiceAccount", account)
    for kind in ("ClusterRole", "ClusterRoleBinding"):
        kit.later(kit.lab.delete, kind, account)
    kit.lab.apply(
        head | {"kind": "ClusterRole", "rules": rules},
        head
        | {"kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": account}, "subjects": subjects},
    )
    return kit.lab.kubectl("create", "token", account).stdout


def test_the_virtual_node_lets_in_only_whom_a_kubelet_would(lab, kit, east, there, tmp_path):
    offer_gadgets(there)
    kit.ready(target())
    reader, neighbour = grant(kit, "reader", ["get"], "hostfit-east"), grant(kit, "neighbour", ["*"], "node-1")
    lab.apply(pod("local", automountServiceAccountToken=True))
    secret = kit.start(needy("secret", "echo private; exec sleep 999"))
    kit.wait_phase("local", "Running")
    # It claims the other pod's remote pod as its own.
    impostor = pod("impostor", nodeName="hostfit-east")
    impostor["metadata"]["annotations"] = secret["metadata"]["annotations"]
    lab.apply(impostor)
    stranger = Authority(tmp_path)
    stranger.create()
    admin, logs = lab.authority.issue("caller-admin", "caller", "system:masters"), "/containerLogs/default/secret/main"
    calls = {
        "an anonymous caller": (401, {}),
        "a made-up token": (401, {"token": "made-up"}),
        "a pod's own token": (403, {"token": kit.exec("local", "cat /var/run/secrets/*/*/token")}),
        "the token of another node's user": (403, {"token": neighbour}),
        "a certificate of another CA": (0, {"identity": stranger.issue("admin", "admin", "system:masters")}),
        "a certificate without rights": (403, {"identity": lab.authority.issue("caller-nobody", "nobody", "others")}),
        "a reader's token": (200, {"token": reader}),
        "a certificate in the readers' group": (200, {"identity": lab.authority.issue("caller", "jo", "reader")}),
        "a reader's exec": (403, {"token": reader, "path": "/exec/default/secret/main?command=id&output=1"}),
        "a stranger's guess": (403, {"token": neighbour, "path": "/containerLogs/default/absent/main"}),
        "an administrator": (200, {"identity": admin}),
        "the impostor's log": (400, {"identity": admin, "path": "/containerLogs/default/impostor/main"}),
        "a real node's pod": (404, {"identity": admin, "path": "/containerLogs/default/local/main"}),
        "another container": (400, {"identity": admin, "path": "/containerLogs/default/secret/injected"}),
        "too many headers": (400, {"identity": admin, "headers": 40}),
        "a reader in a crowd without certificates": (0, {"token": reader, "crowd": 32}),
        "an administrator in that crowd": (200, {"identity": admin, "crowd": 32}),
        "another route": (404, {"identity": admin, "path": "/pods"}),
    }
    wait_for("its log", lambda: lab.logs("secret"), 10)
    asked = json.dumps({name: {"path": logs} | options for name, (_, options) in calls.items()}, default=str)
    program = Path(__file__).with_name("kubelet_caller.py")
    answers = json.loads(run(*lab.host.in_network(), sys.executable, program, address_of(lab), stdin=asked).stdout)
    assert {name: status for name, (status, _) in answers.items()} == {name: one[0] for name, one in calls.items()}
    assert all(("private" in text) == (status == 200) for status, text in answers.values())

    kit.later(east.invite, "east", "default")
    east.invite("east", "default", flags=[])
    for command, flag in (
        (("exec", "secret", "--", "id"), "--exec"),
        (("port-forward", "secret", ":80"), "--port-forward"),
    ):
        assert f"command and add {flag}" in lab.kubectl(*command, check=False, timeout=20).stderr
    assert lab.logs("secret") == "private\n"

    # Whoever can read the pod can read its log at the released route, until that is closed.
    route = f"/api/v1/namespaces/{NAMESPACE}/services/hostfit-operator:http/proxy/logs/default/secret"
    uid = {"uid": secret["metadata"]["annotations"]["hostfit.io/remote-uid"]}
    assert lab.request("GET", route, query=uid) == "private\n"
    assert "LogsRouteOpen" in kit.hostfit("doctor", check=False).stdout


def test_streams_outlast_a_killed_leader_and_a_cut_link_where_kubelets_are_verified(lab, kit, east, there):
    offer_gadgets(there)
    kit.ready(target())
    before = kit.start(server("web"))
    started = guests(east)[0]["metadata"]["uid"]
    # From now on certificates are short-lived, and the API server verifies them.
    kit.later(lab.restart_controller_manager)
    lab.restart_controller_manager("--cluster-signing-duration=10s")
    kit.later(lambda: (lab.stop_api_server(), lab.start_api_server()))
    lab.stop_api_server()
    lab.start_api_server(f"--kubelet-certificate-authority={lab.authority.certificate}")
    wait_exec(kit, "web")
    with pytest.raises(ApiError, match="certificate"):
        lab.logs(kit.leader("operator")["metadata"]["name"], NAMESPACE)

    leader, following = kit.leader("operator"), popen_kubectl(kit, "logs", "-f", "web")
    assert following.stdout.readline() == b"started\n" and address_of(lab) == leader["status"]["podIP"]
    kit.signal("operator", "operator", "SIGKILL", only=leader)
    lab.delete("Pod", leader["metadata"]["name"], NAMESPACE, grace=0)
    following.wait(10)
    wait_exec(kit, "web", 40)
    assert address_of(lab) == kit.leader("operator")["status"]["podIP"] != leader["status"]["podIP"]
    requests = lab.list("CertificateSigningRequest", selector="app.kubernetes.io/name=hostfit")
    newest = max(requests, key=lambda request: request["metadata"]["creationTimestamp"])
    expiry = x509.load_pem_x509_certificate(base64.b64decode(newest["status"]["certificate"])).not_valid_after_utc

    shell = popen_kubectl(kit, "exec", "-i", "web", "--", "cat", bufsize=0)
    shell.stdin.write(b"alive\n")
    assert shell.stdout.readline() == b"alive\n"
    east.cut()
    kit.wait_condition("ct", "east", "Reachable", "False")
    shell.wait(10)
    assert "east cannot be reached" in lab.kubectl("logs", "web", check=False).stderr
    assert "east cannot be reached" in lab.kubectl("exec", "web", "--", "true", check=False).stderr
    east.mend()
    wait_for("the first certificate to expire", lambda: datetime.now(UTC) > expiry, 15)
    wait_exec(kit, "web")
    after = wait_for("Ready", lambda: has_condition(found := lab.get("Pod", "web"), "Ready") and found, 20)
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert [one["metadata"]["uid"] for one in guests(east)] == [started]
    assert not condition(lab.get("ct", "east"), "CertificateNotIssued")
