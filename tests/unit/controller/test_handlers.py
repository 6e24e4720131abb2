"""The operator as a real process, under `kopf run` and under `hostfit operator`, against a fake cluster."""

import asyncio
import json
import os
import signal
import sys

import pytest

from hostfit.api import kinds
from hostfit.api.names import AGENT, NAMESPACE, OPERATOR
from tests.bench.loading import free_port
from tests.fakes.api_server import ApiServer, Fault
from tests.fakes.clock import seconds_until
from tests.fakes.http_front import serve_over_http
from tests.fakes.store import Refusal

KOPF_RUN = ("kopf", "run", "--all-namespaces", "-m", "hostfit.controller.handlers")
HOSTFIT_OPERATOR = ("hostfit", "operator")
USERS_OBJECTS = {
    kinds.HOST_PATH_DEVICE: {"devices": [{"path": "/dev/fuse"}]},
    kinds.TOPOLOGY_POLICY: {"driver": "noop"},
    kinds.CLUSTER_TARGET: {"kubeconfigSecret": {"name": "absent"}, "namespaces": ["default"]},
}


class Process:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    async def until(self, condition):
        await seconds_until(lambda: condition() or self.process.returncode is not None, limit=25)
        assert self.process.returncode is None, self.output

    async def exit_code(self, after=None):
        if after:
            self.process.send_signal(after)
        return await asyncio.wait_for(self.process.wait(), 60)


class ServerWithDefaults(ApiServer):
    def create(self, kind, item):
        """A real server gives a Node and each of our kinds an empty status."""
        return super().create(kind, {"status": {}} | item)


@pytest.fixture
async def cluster(tmp_path):
    server = ServerWithDefaults()
    for namespace in (NAMESPACE, "kube-system"):
        server.create(kinds.NAMESPACE, {"metadata": {"name": namespace}})
    async with serve_over_http(server, tmp_path / "kubeconfig"):
        yield server


@pytest.fixture
async def launch(cluster, tmp_path):
    started = []

    async def launch(command, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HOSTFIT_")} | {
            "KUBECONFIG": str(tmp_path / "kubeconfig"),
            "HOSTFIT_IMAGE": "hostfit:test",
            "HOSTFIT_PORT": str(free_port()),
            "HOSTFIT_GRPC_PORT": str(free_port()),
            **variables,
        }
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as file:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", *command, env=environment, stdout=file, stderr=file
            )
        started.append(Process(process, log))
        return started[-1]

    yield launch
    for operator in started:
        if operator.process.returncode is None:
            await operator.exit_code(after=signal.SIGKILL)
        print(operator.output)


def leader(cluster):
    lease = cluster.objects[kinds.LEASE].get(f"{NAMESPACE}/{OPERATOR}")
    return lease and lease["spec"].get("holderIdentity")


def is_watching(cluster):
    return set(USERS_OBJECTS) <= {watch.request.kind for watch in cluster.watches}


def create(cluster, kind):
    cluster.create(kind, {"metadata": {"name": "one", "generation": 1}, "spec": USERS_OBJECTS[kind]})


@pytest.mark.parametrize(("command", "stop"), [(KOPF_RUN, signal.SIGINT), (HOSTFIT_OPERATOR, signal.SIGTERM)])
async def test_each_kind_is_reconciled_from_its_events_alone(cluster, launch, command, stop):
    operator = await launch(command)
    await operator.until(lambda: leader(cluster) and is_watching(cluster))

    cluster.requests.clear()
    for kind in USERS_OBJECTS:
        create(cluster, kind)
    await operator.until(lambda: all(cluster.get(kind, "one")["status"] for kind in USERS_OBJECTS))
    await operator.until(lambda: cluster.all(kinds.DAEMON_SET))
    for kind in USERS_OBJECTS:
        assert not {"annotations", "finalizers"} & cluster.get(kind, "one")["metadata"].keys()
        assert {request.subresource for request in cluster.received(kind=kind, name="one")} == {"status"}
        assert not cluster.received(verb="list", kind=kind)
        cluster.delete(kind, "one")
    await operator.until(lambda: not cluster.all(kinds.DAEMON_SET))
    assert {request.user for request in cluster.requests} == {"developer"}

    assert await operator.exit_code(after=stop) == 0
    assert not leader(cluster)
    assert "Traceback" not in operator.output


@pytest.mark.parametrize(("status", "as_event"), [(401, False), (404, False), (500, True)])
async def test_an_error_of_a_watch_does_not_end_the_operator(cluster, launch, status, as_event):
    operator = await launch(HOSTFIT_OPERATOR)
    await operator.until(lambda: leader(cluster) and is_watching(cluster))

    kind = kinds.HOST_PATH_DEVICE
    (watch,) = (one for one in cluster.watches if one.request.kind is kind)
    if as_event:
        watch.fail(Refusal(status, "the storage is not ready"))
    else:
        cluster.inject(Fault(status=status), times=2, verb="watch", kind=kind)
    watch.close()
    await operator.until(lambda: is_watching(cluster))
    create(cluster, kind)
    await operator.until(lambda: cluster.get(kind, "one")["status"])
    assert "no longer leads" not in operator.output and "Traceback" not in operator.output


async def test_a_watch_that_is_refused_as_too_old_lists_again(cluster, launch):
    operator = await launch(HOSTFIT_OPERATOR)
    await operator.until(lambda: leader(cluster) and is_watching(cluster))

    kind = kinds.HOST_PATH_DEVICE
    (watch,) = (one for one in cluster.watches if one.request.kind is kind)
    cluster.requests.clear()
    cluster.inject(Fault(status=410), times=1, verb="watch", kind=kind)
    watch.close()
    await operator.until(lambda: is_watching(cluster))
    reads = [request.verb for request in cluster.received(kind=kind)]
    assert reads == ["watch", "list", "watch"]


async def test_kopf_run_takes_its_settings_from_the_installed_operator(cluster, launch):
    variables = [{"name": "HOSTFIT_KUBELET_ROOT", "value": "/data/kubelet"}]
    container = {"name": "operator", "image": "installed:1", "imagePullPolicy": "Never", "env": variables}
    spec = {"replicas": 2, "template": {"spec": {"containers": [container]}}}
    cluster.create(kinds.DEPLOYMENT, {"metadata": {"name": OPERATOR, "namespace": NAMESPACE}, "spec": spec})
    create(cluster, kinds.HOST_PATH_DEVICE)

    operator = await launch(KOPF_RUN, HOSTFIT_IMAGE="")
    await operator.until(lambda: cluster.all(kinds.DAEMON_SET))
    (agent,) = cluster.get(kinds.DAEMON_SET, f"{NAMESPACE}/{AGENT}")["spec"]["template"]["spec"]["containers"]
    assert (agent["image"], agent["imagePullPolicy"]) == ("installed:1", "Never")
    assert variables[0] in agent["env"]
    assert "--replicas=0" in operator.output


async def test_kopf_run_says_how_to_install_missing_crds(cluster, launch):
    cluster.inject(Fault(status=404), kind=kinds.TOPOLOGY_POLICY)
    operator = await launch(KOPF_RUN)
    assert await operator.exit_code() == 1
    assert "has no CRD for TopologyPolicy: install hostfit" in operator.output


async def test_a_signal_before_the_caches_are_in_sync_is_a_clean_exit(cluster, launch):
    cluster.inject(Fault(status=500), kind=kinds.NODE)
    operator = await launch(HOSTFIT_OPERATOR)
    await operator.until(lambda: cluster.received(kind=kinds.NODE))
    assert await operator.exit_code(after=signal.SIGTERM) == 0
    assert not cluster.all(kinds.LEASE)
    assert {json.loads(line)["level"] for line in operator.output.splitlines()} == {"warning"}


async def test_a_failed_start_is_reported_once(launch):
    operator = await launch(HOSTFIT_OPERATOR, HOSTFIT_IMAGE="")
    assert await operator.exit_code() == 1
    (line,) = operator.output.splitlines()
    assert "needs --image" in line
