"""Reading the resources that users write, so that one which cannot be read stalls only itself."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import ValidationError

from hostfit.api.base import Resource, explain
from hostfit.api.conditions import Status

R = TypeVar("R", bound=Resource)


class Unreadable(Resource):
    """A resource that the API server took and this version cannot read, as after a rollback."""

    status: Status = Status.model_construct()
    cause: str = ""


def parser(model: type[R]) -> Callable[[bytes], R | Unreadable]:
    def parse(body: bytes) -> R | Unreadable:
        try:
            return model.model_validate_json(body)
        except ValidationError as error:
            return Unreadable.model_validate_json(body).model_copy(update={"cause": explain(error)})

    return parse


def in_force(resources: dict[str, R | Unreadable]) -> list[R]:
    """By name, without those that are unreadable or being deleted."""
    return [
        resource
        for _, resource in sorted(resources.items())
        if not isinstance(resource, Unreadable) and resource.metadata.deletion_timestamp is None
    ]
