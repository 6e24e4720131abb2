"""Parses the resources that users write. One that cannot be read stalls only itself, and keeps its last good spec."""

import contextlib
import json
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from pydantic import Field, ValidationError

from hostfit.api.base import Json, Model, Resource, explain
from hostfit.api.conditions import LastGood, RecordingStatus
from hostfit.api.gaps import read_around

R = TypeVar("R", bound=Resource)

# The record shares etcd's limit with the spec, and is sent with each write of the status.
MAX_RECORD_BYTES = 64 * 1024
# These fields may be skipped if they cannot be read, because the operator rewrites the whole status.
_STATUS_FIELDS = ("status.conditions[]", "status.*")


class Unreadable(Resource):
    """A resource that the API server accepted and this version cannot read, for example after a rollback."""

    status: RecordingStatus = RecordingStatus.model_construct()
    cause: str = ""
    stand_in: Resource | None = Field(None, exclude=True)
    """The last generation that could be read. Without one, everything that the resource has set up stays as it is."""


def parser(model: type[R]) -> Callable[[bytes], R | Unreadable]:
    def parse(body: bytes) -> R | Unreadable:
        with contextlib.suppress(ValidationError):
            return model.model_validate_json(body)
        try:
            return read_around(body, model.model_validate_json, _STATUS_FIELDS)[0]
        except ValidationError as error:
            item, _ = read_around(body, Unreadable.model_validate_json, _STATUS_FIELDS)
            return item.model_copy(update={"cause": explain(error), "stand_in": _stand_in(model, item)})

    return parse


def record_of(spec: Model, generation: int) -> LastGood | None:
    text = spec.model_dump_json(by_alias=True, exclude_defaults=True)
    return LastGood(generation=generation, spec=text) if len(text.encode()) <= MAX_RECORD_BYTES else None


def _stand_in(model: type[R], item: Unreadable) -> R | None:
    """Returns None if the record cannot be read either. After a rollback, the later release has written it too."""
    if record := item.status.last_good:
        metadata = item.metadata.model_copy(update={"generation": record.generation})
        with contextlib.suppress(ValueError):
            return model.model_validate({"metadata": metadata, "spec": json.loads(record.spec)})
    return None


def effective(resource: R | Unreadable | None) -> R | None:
    return cast("R | None", resource.stand_in) if isinstance(resource, Unreadable) else resource


def in_force(resources: dict[str, R | Unreadable]) -> list[R]:
    """The last readable generation of each resource that is not being deleted, sorted by name."""
    known: list[R | None] = [effective(resource) for _, resource in sorted(resources.items())]
    return [resource for resource in known if resource and resource.metadata.deletion_timestamp is None]


def unreadable(resources: dict[str, R | Unreadable]) -> list[Unreadable]:
    """The unreadable resources that are not being deleted, sorted by name."""
    return [
        resource
        for _, resource in sorted(resources.items())
        if isinstance(resource, Unreadable) and resource.metadata.deletion_timestamp is None
    ]


def frozen(resources: Iterable[Unreadable]) -> list[Unreadable]:
    """The resources that have no readable generation at all."""
    return [resource for resource in resources if resource.stand_in is None]


def is_owned_by(child: Json, resources: Iterable[Resource]) -> bool:
    uids = {resource.metadata.uid for resource in resources}
    return any(owner["uid"] in uids for owner in child["metadata"].get("ownerReferences", ()))
