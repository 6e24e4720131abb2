"""Carries the edits of a running pod over to its remote pod.

The remote pod records what was last sent to it. An edit is a difference from that record, so what the target's own
webhooks and controllers have changed stays as it is.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from hostfit.api import names
from hostfit.api.base import Json
from hostfit.core.remote.naming import REMOTE_LABEL_PREFIX, fingerprint, remote_pod_label
from hostfit.core.remote.pods import annotation, containers
from hostfit.core.remote.tolerations import is_for_outages

LABELS_AS_TEXT = f"{names.GROUP}/source-labels"
_SENT_ANNOTATIONS = f"{names.GROUP}/sent-annotations"
_SENT_IMAGES = f"{names.GROUP}/sent-images"
_SENT_SPEC = f"{names.GROUP}/sent-spec"
_PRIVATE_ANNOTATIONS = (f"{names.GROUP}/", "kubectl.kubernetes.io/last-applied-configuration", "kubernetes.io/config.")


class PodEdit(NamedTuple):
    subject: str
    """What was edited, as an Event names it."""
    value: object
    """What it is now, in the local pod."""
    patch: Json | list[Json] | None
    obstacle: str | None = None
    """Why the edit does not reach the remote pod. Its patch, if any, then changes only the record."""


def carried_labels(pod: Json, source: str) -> dict[str, str]:
    return {remote_pod_label(source, key): value for key, value in pod["metadata"]["labels"].items()}


def labels_as_text(pod: Json) -> str:
    """The form in which the downward API shows all labels."""
    return "\n".join(f"{key}={json.dumps(value)}" for key, value in sorted(pod["metadata"]["labels"].items()))


def carried_annotations(pod: Json) -> dict[str, str]:
    annotations = pod["metadata"]["annotations"]
    return {key: text for key, text in annotations.items() if not key.startswith(_PRIVATE_ANNOTATIONS)}


def records_of(pod: Json) -> dict[str, str]:
    """The annotations in which a new remote pod records what it was made from."""
    records = {_SENT_ANNOTATIONS: _annotation_prints(pod), _SENT_IMAGES: _images(pod), _SENT_SPEC: _spec_prints(pod)}
    return {key: _encoded(record) for key, record in records.items() if record}


def edits_of(pod: Json, remote_pod: Json, source: str) -> Iterator[PodEdit]:
    """Each edit has a patch of its own, so that one which the target refuses holds back no other."""
    yield from _deadline_edits(pod, remote_pod)
    yield from _label_edits(pod, remote_pod, source)
    yield from _annotation_edits(pod, remote_pod)
    yield from _image_edits(pod, remote_pod)
    yield from _other_edits(pod, remote_pod)


def _deadline_edits(pod: Json, remote_pod: Json) -> Iterator[PodEdit]:
    ours, theirs = (one["spec"].get("activeDeadlineSeconds") for one in (pod, remote_pod))
    # Kubernetes lets a deadline only be set or lowered.
    if ours is not None and (theirs is None or ours < theirs):
        yield PodEdit("activeDeadlineSeconds", ours, _patch(remote_pod) | {"spec": {"activeDeadlineSeconds": ours}})


def _label_edits(pod: Json, remote_pod: Json, source: str) -> Iterator[PodEdit]:
    theirs = remote_pod["metadata"]["labels"]
    sent = {key: value for key, value in theirs.items() if key.startswith(REMOTE_LABEL_PREFIX)}
    if changes := _changes(sent, carried_labels(pod, source)):
        text = {LABELS_AS_TEXT: labels_as_text(pod)} if LABELS_AS_TEXT in remote_pod["metadata"]["annotations"] else {}
        yield PodEdit("the labels", pod["metadata"]["labels"], _patch(remote_pod, labels=changes, annotations=text))


def _annotation_edits(pod: Json, remote_pod: Json) -> Iterator[PodEdit]:
    wanted, prints = carried_annotations(pod), _annotation_prints(pod)
    if keys := _changes(_record(remote_pod, _SENT_ANNOTATIONS), prints):
        changes = {key: wanted.get(key) for key in keys if not key.startswith(_PRIVATE_ANNOTATIONS)}
        yield PodEdit(
            "the annotations", prints, _patch(remote_pod, annotations=changes | {_SENT_ANNOTATIONS: _encoded(prints)})
        )


def _image_edits(pod: Json, remote_pod: Json) -> Iterator[PodEdit]:
    sent, wanted = _record(remote_pod, _SENT_IMAGES), _images(pod)
    if sent == wanted:
        return
    if not sent:
        # The target may have rewritten an image, and changing it back would restart the container.
        differs = not wanted.items() <= _images(remote_pod).items()
        obstacle = "an earlier hostfit sent the pod, and it runs another image there. Edit the image again to change it"
        record = _patch(remote_pod, annotations={_SENT_IMAGES: _encoded(wanted)})
        yield PodEdit("an image", wanted, record, obstacle if differs else None)
        return
    values = {"/metadata/uid": remote_pod["metadata"]["uid"]}
    values[f"/metadata/annotations/{_SENT_IMAGES.replace('/', '~1')}"] = _encoded(wanted)
    changes = _changes(sent, wanted)
    for field in ("initContainers", "containers"):
        for index, container in enumerate(remote_pod["spec"].get(field, ())):
            if image := changes.get(container["name"]):
                values[f"/spec/{field}/{index}/image"] = image
    yield PodEdit("an image", wanted, [{"op": "add", "path": path, "value": value} for path, value in values.items()])


def _other_edits(pod: Json, remote_pod: Json) -> Iterator[PodEdit]:
    sent, prints = _record(remote_pod, _SENT_SPEC), _spec_prints(pod)
    if not sent:
        # The first release sent the pod. Its later edits show only against a record.
        yield PodEdit("the spec", prints, _patch(remote_pod, annotations={_SENT_SPEC: _encoded(prints)}))
    for field, now in prints.items():
        if sent.get(field, now) != now:
            yield PodEdit(f"the {field}", now, None, "a remote pod keeps those that it started with")
    for container in pod["spec"].get("ephemeralContainers", ()):
        yield PodEdit(f"the ephemeral container {container['name']}", "", None, "a remote pod gets none")


def _images(pod: Json) -> dict[str, str]:
    return {container["name"]: container.get("image", "") for container in containers(pod["spec"])}


def _annotation_prints(pod: Json) -> dict[str, str]:
    return {key: fingerprint(text) for key, text in carried_annotations(pod).items()}


def _spec_prints(pod: Json) -> dict[str, str]:
    spec = pod["spec"]
    return {
        "resources": fingerprint([spec.get("resources"), *(one.get("resources") for one in containers(spec))]),
        # hostfit itself edits the tolerations for outages.
        "tolerations": fingerprint([one for one in spec.get("tolerations", ()) if not is_for_outages(one)]),
    }


def _record(remote_pod: Json, key: str) -> dict[str, str]:
    try:
        return msgspec.json.decode(annotation(remote_pod, key), type=dict[str, str])
    except msgspec.DecodeError:
        return {}


def _encoded(record: dict[str, str]) -> str:
    return msgspec.json.encode(record, order="sorted").decode()


def _changes(old: dict[str, str], new: dict[str, str]) -> dict[str, str | None]:
    return {key: new.get(key) for key in sorted({*old, *new}) if old.get(key) != new.get(key)}


def _patch(remote_pod: Json, **metadata: object) -> Json:
    return {"metadata": {"uid": remote_pod["metadata"]["uid"], **metadata}}
