"""The agent's and the scheduler's halves of closing a resource."""

import asyncio
import socket

import msgspec
import pytest

from hostfit.agent.deviceplugin import drain as gate_module
from hostfit.agent.deviceplugin.drain import DrainGate
from hostfit.api.builtin import Pod
from hostfit.api.topologystatus import TopologyStatus
from hostfit.concurrency.waiting import wait_until
from hostfit.core.admission import node_state
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.fit import CLOSING
from hostfit.core.scheduling.score_cache import ScoreCache
from hostfit.core.starting_pods import starting_pods
from hostfit.extender import agent_probe as agents_module
from hostfit.extender.agent_probe import AgentPod, AgentProbe
from hostfit.extender.drains import owed_answer
from tests.unit.core.scheduling.kit import NODE, facts, report

SLOT = "example.com/slot"
LIMITS = (
    "REPORT_TIMEOUT_SECONDS",
    "SCHEDULER_TIMEOUT_SECONDS",
    "POD_START_TIMEOUT_SECONDS",
    "ADMISSION_TIMEOUT_SECONDS",
    "POLICY_LOSS_DELAY_SECONDS",
)


def pod(resource=SLOT, where="containers", metadata=None, waiting=None, **status):
    if waiting:
        status["containerStatuses"] = [{"state": {"waiting": {"reason": waiting}}}]
    spec = {where: [{"resources": {"limits": {resource: "1"}}}]}
    return msgspec.convert({"metadata": metadata or {}, "spec": spec, "status": status}, Pod)


def item(policy="all", closing=None, drained=None):
    status = {"agent": {"podUID": "a", "version": "1", "closing": closing}, "drained": drained}
    return TopologyStatus.model_validate({"metadata": {"name": NODE}, "spec": {"policy": policy}, "status": status})


@pytest.fixture
def limits(monkeypatch):
    def set_to(seconds):
        for name in LIMITS:
            monkeypatch.setattr(gate_module, name, seconds)

    return set_to


async def still_waits(task):
    await asyncio.wait([task], timeout=0.05)
    return not task.done()


@pytest.mark.parametrize(
    ("subject", "counts"),
    [
        (pod(), True),
        (pod(where="initContainers"), True),
        (pod(startTime="t", waiting="ContainerCreating"), True),
        (pod(startTime="t", waiting="ImagePullBackOff"), False),
        (pod(phase="Running"), False),
        (pod(phase="Failed"), False),
        (pod(metadata={"deletionTimestamp": "t"}), False),
        (pod("example.com/other"), False),
    ],
)
def test_which_pods_are_waited_for(subject, counts):
    assert bool(starting_pods([subject], {SLOT})) == counts


async def test_a_closing_waits_for_its_own_answer_and_then_for_the_pods(limits):
    limits(600)
    gate = DrainGate(lambda: None)
    gate.observe(item())
    closing = asyncio.create_task(gate.close({SLOT}))
    assert await still_waits(closing)
    gate.observe(item(closing=gate.closing, drained="an earlier one"))
    assert await still_waits(closing)
    gate.pods = {"a": pod()}
    gate.observe(item(closing=gate.closing, drained=gate.closing.id))
    assert await still_waits(closing)
    gate.pods = {"a": pod(phase="Running")}
    await closing
    assert gate.closed == {SLOT}
    gate.open()
    assert gate.closing is None


async def test_a_node_that_never_had_a_policy_waits_for_no_scheduler(limits):
    limits(600)
    gate = DrainGate(lambda: None)
    gate.observe(item(policy=None))
    assert not await still_waits(asyncio.create_task(gate.close({SLOT})))


@pytest.mark.parametrize("now", [None, item(policy=None)])
async def test_a_node_that_has_just_lost_its_policy_does(limits, now):
    limits(600)
    gate = DrainGate(lambda: None)
    gate.observe(item())
    gate.observe(now)
    closing = asyncio.create_task(gate.close({SLOT}))
    assert await still_waits(closing)
    closing.cancel()


@pytest.mark.parametrize("is_written", [False, True])
async def test_it_ends_without_an_api_server_scheduler_or_kubelet(limits, is_written):
    limits(0.01)
    gate = DrainGate(lambda: gate.observe(item(closing=gate.closing if is_written else None)))
    gate.pods = {"a": pod()}
    async with asyncio.timeout(30):
        await gate.close({SLOT})


def test_all_its_waits_fit_in_the_grace_period():
    assert sum(getattr(gate_module, name) for name in LIMITS) < 30


def test_the_scheduler_sends_no_more_and_answers_once_the_report_has_its_pods():
    zone = {"id": 0, "cpus": {"capacity": 4}}
    status = {"zones": [zone], "devices": [{"name": SLOT, "capacity": 9, "allocatable": 9, "free": 9}]}
    state = node_state(TopologyStatus.model_validate({"metadata": {"name": NODE}, "status": status}).status)
    accounts, first, other = SchedulerCache(), facts("first", 0, {SLOT: 1}), facts("other", 0, {"example.com/other": 1})
    answers = ScoreCache(accounts)
    accounts.set_report(NODE, report(state))
    accounts.reserve(first, NODE)
    accounts.reserve(other, NODE)
    assert isinstance(answers.of(facts("next", 0, {SLOT: 1}), [NODE])[NODE], int)

    closed = report(state, closing=(SLOT,), undrained="id")
    accounts.set_report(NODE, closed)
    assert answers.of(facts("next", 0, {SLOT: 1}), [NODE])[NODE] == CLOSING
    assert isinstance(answers.of(facts("unrelated", 1), [NODE])[NODE], int)
    assert owed_answer(accounts.nodes[NODE]) is None
    accounts.set_pod(first, msgspec.structs.replace(first, node=NODE))
    assert owed_answer(accounts.nodes[NODE]) is None
    accounts.set_report(NODE, msgspec.structs.replace(closed, included=frozenset(["first"])))
    assert owed_answer(accounts.nodes[NODE]) == "id"


async def test_a_refused_connection_counts_only_from_an_agent_that_was_reached_and_not_for_ever(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        agents, agent = AgentProbe(None, listener.getsockname()[1]), AgentPod("uid", True, "127.0.0.1")
        greetings = asyncio.create_task(agents._greetings.run())
        agents.notice(None, agent)
        assert await wait_until(lambda: "uid" in agents._reached, 30)
        assert await agents.why_gone("uid") is None
    assert await agents.why_gone("uid") == "the node's agent has stopped"
    assert await agents.why_gone("unknown") is None
    monkeypatch.setattr(agents_module, "DOUBT_SECONDS", 0)
    assert await agents.why_gone("uid") is None
    monkeypatch.undo()
    assert await agents.why_gone("uid") is None
    agents.notice(agent, agent._replace(ready=False))
    assert await agents.why_gone("uid") == "the node's agent is not ready"
    greetings.cancel()


@pytest.mark.parametrize(("is_edit", "seconds"), [(True, 68), (False, 15)])
async def test_an_edit_waits_for_a_kubelet_that_sees_its_pod_a_minute_late(clock, is_edit, seconds):
    gate, loop = DrainGate(lambda: gate.observe(item(None, gate.closing))), asyncio.get_running_loop()
    gate.pods = {"late": pod(phase="Pending")}
    loop.call_later(65, gate.pods.update, {"late": pod(phase="Pending", startTime="now")})
    loop.call_later(68, gate.pods.update, {"late": pod(phase="Running")})
    began = loop.time()
    await gate.close([SLOT], is_edit=is_edit)
    assert loop.time() - began == pytest.approx(seconds, abs=1)
