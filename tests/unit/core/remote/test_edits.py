"""Which edits of a pod reach its remote pod."""

import copy

import jsonpatch
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostfit.core.remote.edits import edits_of
from hostfit.core.remote.remote_pod import remote_pod_of
from hostfit.core.remote.tolerations import lifting
from tests.fakes.store import merged

SOURCE = "source"
ALL_LABELS = {"name": "labels", "downwardAPI": {"items": [{"fieldRef": {"fieldPath": "metadata.labels"}}]}}


def pod(labels=None, annotations=None, images=("setup:1", "app:1"), **spec):
    metadata = {"name": "web", "namespace": "batch", "uid": "u", "labels": labels or {}}
    spec |= {"initContainers": [{"name": "setup", "image": images[0]}], "volumes": [ALL_LABELS]}
    spec.setdefault("containers", [{"name": "main", "image": images[1]}])
    return {"metadata": metadata | {"annotations": annotations or {}}, "spec": spec}


def sent(item):
    return merged(remote_pod_of(item, SOURCE, as_candidate=False, with_class=False), {"metadata": {"uid": "r"}})


def followed(item, remote_pod):
    for edit in list(edits_of(item, remote_pod, SOURCE)):
        apply = jsonpatch.apply_patch if isinstance(edit.patch, list) else merged
        remote_pod = apply(remote_pod, edit.patch or {})
    return remote_pod


def obstacles(item, remote_pod):
    return [edit.subject for edit in edits_of(item, remote_pod, SOURCE) if edit.obstacle]


def changed_there(remote_pod):
    """As the target's webhooks and controllers would."""
    metadata = {"labels": {"mesh": "on"}, "annotations": {"cni/ip": "10.0.0.1"}}
    remote_pod = copy.deepcopy(merged(remote_pod, {"metadata": metadata}))
    remote_pod["spec"]["containers"].insert(0, {"name": "sidecar", "image": "proxy:1"})
    return remote_pod


KEYS = st.sampled_from(["a", "b", "example.com/c~d", "hostfit.io/hold", "hostfit.io/source-uid"])
MAPS = st.dictionaries(KEYS, st.sampled_from(["", "x", 'y\n"']))
PODS = st.builds(pod, MAPS, MAPS, st.tuples(*[st.sampled_from(["app:1", "app:2"])] * 2))


@settings(derandomize=True, max_examples=150)
@given(st.lists(PODS, min_size=2, max_size=4))
def test_after_any_edits_the_remote_pod_is_as_if_it_had_been_sent_now(versions):
    remote_pod = changed_there(sent(versions[0]))
    assert list(edits_of(versions[0], remote_pod, SOURCE)) == []
    for version in versions[1:]:
        remote_pod, fresh = followed(version, remote_pod), changed_there(sent(version))
        assert list(edits_of(version, remote_pod, SOURCE)) == []
        for one in (remote_pod, fresh):
            one["metadata"]["annotations"].setdefault("hostfit.io/sent-annotations", "{}")
        assert remote_pod == fresh


def test_what_the_target_has_rewritten_stays_until_it_is_edited_here():
    remote_pod = merged(sent(pod(annotations={"a": "1", "b": "1"})), {"metadata": {"annotations": {"a": "theirs"}}})
    remote_pod["spec"]["containers"][0]["image"] = "mirror/app:1"
    after = followed(pod(annotations={"a": "1", "b": "2"}, images=("setup:2", "app:1")), remote_pod)
    assert [after["metadata"]["annotations"][key] for key in "ab"] == ["theirs", "2"]
    assert [after["spec"][field][0]["image"] for field in ("initContainers", "containers")] == [
        "setup:2",
        "mirror/app:1",
    ]


@pytest.mark.parametrize(("here", "there", "after"), [(5, None, 5), (5, 9, 5), (9, 5, 5), (None, 5, 5)])
def test_the_earlier_deadline_holds(here, there, after):
    remote_pod = merged(sent(pod()), {"spec": {"activeDeadlineSeconds": there}})
    assert followed(pod(activeDeadlineSeconds=here), remote_pod)["spec"]["activeDeadlineSeconds"] == after


@pytest.mark.parametrize(
    ("spec", "subject"),
    [
        ({"tolerations": [{"key": "gpu", "operator": "Exists"}]}, "the tolerations"),
        ({"containers": [{"name": "main", "image": "app:1", "resources": {"limits": {"cpu": "2"}}}]}, "the resources"),
        ({"ephemeralContainers": [{"name": "debugger"}]}, "the ephemeral container debugger"),
    ],
)
def test_an_edit_that_cannot_follow_says_so(spec, subject):
    assert obstacles(pod(**spec), sent(pod())) == [subject]
    assert followed(pod(**spec), sent(pod())) == sent(pod())


def test_lifting_the_limits_of_tolerations_is_no_edit():
    assert list(edits_of(merged(pod(), lifting(pod())), sent(pod()), SOURCE)) == []


@pytest.mark.parametrize("record", [None, "", "[1]", "{"])
@pytest.mark.parametrize(("image", "reported"), [("app:1", []), ("mirror/app:1", ["an image"])])
def test_a_pod_without_records_is_not_restarted_and_follows_from_then_on(record, image, reported):
    records = {f"hostfit.io/sent-{part}": record for part in ("annotations", "images", "spec")}
    remote_pod = merged(sent(pod(annotations={"a": "1"})), {"metadata": {"annotations": records}})
    remote_pod["spec"]["containers"][0]["image"] = image
    assert obstacles(pod(), remote_pod) == reported
    adopted = followed(pod(annotations={"a": "1"}), remote_pod)
    assert adopted["spec"] == remote_pod["spec"]
    assert obstacles(pod(tolerations=[{"key": "gpu", "operator": "Exists"}]), adopted) == ["the tolerations"]
    after = followed(pod(images=("setup:1", "app:2")), adopted)
    assert after["spec"]["containers"][0]["image"] == "app:2" and "a" not in after["metadata"]["annotations"]
