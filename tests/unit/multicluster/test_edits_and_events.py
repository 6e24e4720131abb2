"""Edits go to the remote pod and Events come back, through refusals, floods and restarts."""

import asyncio
from functools import partial

import pytest

from hostfit.api import kinds
from hostfit.core.remote.events import BURST, MAX_AGE_SECONDS, REFILL_SECONDS
from hostfit.multicluster.event_mirror import WRITES_PER_SECOND
from tests.fakes.api_server import Fault
from tests.fakes.store import key_of, timestamp
from tests.unit.multicluster.clusters_kit import Home, Target


@pytest.fixture
def east(network, request):
    return Target(network, "east", has_hostfit=getattr(request, "param", True))


@pytest.fixture
async def home(api, start, east, caplog):
    home = Home(api, start)
    home.add_target(east, 1, serviceAccounts=[{"namespace": "default", "name": "runner", "remoteName": "guest"}])
    home.start_operator()
    home.create_pod(cpus="0")
    await asyncio.sleep(20)
    yield home
    assert not [record for record in caplog.get_records("call") if record.exc_info]


def happen(east, name, message, remote_pod=None, **fields):
    about = {"kind": "Pod", **{key: (remote_pod or east.pods[0])["metadata"][key] for key in ("name", "uid")}}
    event = {"metadata": {"name": name, "namespace": "default"}, "involvedObject": about, "message": message}
    return east.api.create(kinds.EVENT, event | {"type": "Warning", "reason": "Unhealthy", **fields})


def events(home, reason="Unhealthy"):
    return [(one["message"], one["count"]) for one in home.api.all(kinds.EVENT) if one["reason"] == reason]


def writes(api, kind):
    return [request for request in api.received(kind=kind) if request.verb in ("create", "patch")]


async def restart(home):
    home.kill_operator()
    await asyncio.sleep(1)
    home.start_operator()
    await asyncio.sleep(5)


async def test_an_event_is_copied_once_and_its_count_follows(home, east):
    happen(east, "a", "probe failed\x1b[2J\n", count=2)
    happen(east, "b", "probe failed\x1b[2J", eventTime=timestamp(), series={"count": 3})
    happen(east, "old", "long ago", lastTimestamp="2020-01-01T00:00:00Z")
    candidate = {"metadata": east.pods[0]["metadata"] | {"uid": "an earlier candidate"}}
    happen(east, "earlier", "not this pod's", candidate)
    happen(east, "foreign", "not ours", {"metadata": {"name": "web", "uid": "theirs"}})
    await asyncio.sleep(1)
    assert events(home) == [("[east] probe failed\\x1b[2J", 5)]

    before = len(writes(home.api, kinds.EVENT))
    await restart(home)
    assert len(writes(home.api, kinds.EVENT)) == before
    east.api.patch(kinds.EVENT, "default/a", {"count": 4})
    await asyncio.sleep(1)
    assert events(home) == [("[east] probe failed\\x1b[2J", 7)]


async def test_a_combined_event_stays_one(home, east):
    happen(east, "a", "(combined from similar events): try 10", count=10)
    await asyncio.sleep(1)
    east.api.patch(kinds.EVENT, "default/a", {"count": 11, "message": "(combined from similar events): try 11"})
    await asyncio.sleep(1)
    assert events(home) == [("[east] (combined from similar events): try 11", 11)]


async def test_each_edit_that_cannot_follow_gets_its_own_event(home, east):
    tolerations = home.pod()["spec"]["tolerations"]
    for key in "ab":
        tolerations = [*tolerations, {"key": key, "operator": "Exists"}]
        home.api.patch(kinds.POD, "default/job", {"spec": {"tolerations": tolerations}})
        await asyncio.sleep(100)
    assert len(events(home, "EditNotFollowed")) == 2


async def test_a_flood_of_one_pod_is_slowed_and_delays_no_other(home, east):
    home.create_pod("quiet", cpus="0")
    await asyncio.sleep(20)
    for number in range(500):
        happen(east, f"flood-{number}", f"number {number}")
    happen(east, "one", "quiet", east.pods[1])
    await asyncio.sleep(0.5)
    assert ("[east] quiet", 1) in events(home) and len(events(home)) <= WRITES_PER_SECOND / 2 + 1
    await asyncio.sleep(10 * REFILL_SECONDS)
    assert len(events(home)) == 1 + BURST + 10


async def test_events_are_watched_only_while_there_are_pods_and_across_an_outage(home, east):
    def watches():
        return sum(watch.request.kind is kinds.EVENT for watch in east.api.watches)

    outage = east.api.inject(Fault(status=0))
    east.api.break_watches()
    await asyncio.sleep(30)
    happen(east, "a", "unseen")
    outage.times = 0
    await asyncio.sleep(10)
    assert events(home) == [("[east] unseen", 1)] and watches() == 1
    home.api.delete(kinds.POD, "default/job")
    await asyncio.sleep(5)
    assert watches() == 0


async def test_an_event_that_is_refused_here_holds_back_no_other(home, east):
    home.api.inject(Fault(status=422), times=1, verb="create", kind=kinds.EVENT)
    happen(east, "a", "refused")
    happen(east, "b", "taken")
    await asyncio.sleep(60)
    assert events(home) == [("[east] taken", 1)]


async def test_a_refused_edit_gets_one_event_holds_back_no_other_and_is_tried_again(home, east):
    refusal = east.api.inject(Fault(status=403), content_type="application/json-patch+json")
    containers = [home.pod()["spec"]["containers"][0] | {"image": "app:2"}]
    edit = {"metadata": {"annotations": {"a": "1"}}, "spec": {"containers": containers, "activeDeadlineSeconds": 99}}
    home.api.patch(kinds.POD, "default/job", edit)
    await asyncio.sleep(100)
    assert len(east.api.received(content_type="application/json-patch+json")) == 4
    await restart(home)
    (there,) = east.pods
    assert (there["spec"]["activeDeadlineSeconds"], there["metadata"]["annotations"]["a"]) == (99, "1")
    message = "the edit of an image does not reach the pod in east: an injected error"
    assert events(home, "EditNotFollowed") == [(message, 1)]
    refusal.times = 0
    await asyncio.sleep(31)
    assert east.pods[0]["spec"]["containers"][0]["image"] == "app:2" and len(east.started) == 1


@pytest.mark.parametrize("delay", [0, 0.05], ids=["a webhook", "a controller"])
async def test_an_edit_that_the_target_keeps_undoing_is_not_sent_in_a_loop(home, east, delay):
    labels = east.pods[0]["metadata"]["labels"]

    def undo(change):
        if change.kind is kinds.POD and (added := change.new["metadata"]["labels"].keys() - labels.keys()):
            patch = partial(
                east.api.patch, kinds.POD, key_of(change.new), {"metadata": {"labels": dict.fromkeys(added)}}
            )
            asyncio.get_running_loop().call_later(delay, patch) if delay else patch()

    east.api.listeners.append(undo)
    before = len(writes(east.api, kinds.POD))
    home.api.patch(kinds.POD, "default/job", {"metadata": {"labels": {"new": "1"}}})
    await asyncio.sleep(100)
    assert len(writes(east.api, kinds.POD)) - before == 4
    assert "undoes it" in events(home, "EditNotFollowed")[0][0]


async def test_a_label_that_goes_back_and_forth_follows_each_time(home, east):
    for value in "ababa":
        home.api.patch(kinds.POD, "default/job", {"metadata": {"labels": {"state": value}}})
        await asyncio.sleep(0.1)
        assert value in east.pods[0]["metadata"]["labels"].values()
    assert events(home, "EditNotFollowed") == []


@pytest.mark.parametrize("east", [True, False], ids=["hostfit", "stock"], indirect=True)
async def test_an_account_is_mapped_or_reported(home, east):
    for account in ("runner", "other"):
        home.create_pod(account, cpus="0", serviceAccountName=account)
    await asyncio.sleep(20)
    await restart(home)
    accounts = {one["spec"]["hostname"]: one["spec"].get("serviceAccountName") for one in east.pods}
    assert accounts == {"job": None, "runner": "guest", "other": None}
    ((message, _),) = events(home, "ServiceAccountNotMapped")
    assert message.endswith("does not list other")


async def test_an_event_follows_after_its_count_has_started_again(home, east):
    happen(east, "a", "probe failed", count=1800, lastTimestamp=timestamp())
    await asyncio.sleep(MAX_AGE_SECONDS + 60)
    happen(east, "b", "probe failed", count=1, lastTimestamp=(again := timestamp()))
    await asyncio.sleep(1)
    (here,) = (one for one in home.api.all(kinds.EVENT) if one["reason"] == "Unhealthy")
    assert (here["count"], here["lastTimestamp"]) == (1800, again)


async def test_warnings_that_cannot_be_written_at_first_come_later(home, east):
    refusal = home.api.inject(Fault(status=429), verb="create", kind=kinds.EVENT)
    home.create_pod("two", cpus="0", serviceAccountName="other")
    home.api.patch(kinds.POD, "default/job", {"spec": {"ephemeralContainers": [{"name": "debug", "image": "x"}]}})
    await asyncio.sleep(15)
    assert home.pod("two")["status"]["phase"] == "Running"
    refusal.times = 0
    await asyncio.sleep(31)
    assert len(events(home, "ServiceAccountNotMapped")) == len(events(home, "EditNotFollowed")) == 1


@pytest.mark.parametrize("status", [401, 406, 409, 500, 503])
async def test_an_edit_may_be_refused_with_any_status(home, east, status):
    east.api.inject(Fault(status=status), verb="patch", kind=kinds.POD, content_type="application/merge-patch+json")
    containers = [home.pod()["spec"]["containers"][0] | {"image": "app:2"}]
    edit = {"metadata": {"annotations": {"a": "1"}}, "spec": {"containers": containers}}
    home.api.patch(kinds.POD, "default/job", edit)
    await asyncio.sleep(5)
    assert (len(events(home, "EditNotFollowed")), east.pods[0]["spec"]["containers"][0]["image"]) == (1, "app:2")
