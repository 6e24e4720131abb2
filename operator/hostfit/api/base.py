"""What all models share: camelCase field names, metadata, and helpers for CEL rules."""

import sys
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

Json = dict[str, Any]


class Model(BaseModel):
    """An immutable API value. The docstring under a field is its description in the CRD."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        frozen=True,
        # pydantic parses the source for these, so -OO would not drop them by itself.
        use_attribute_docstrings=sys.flags.optimize < 2,
        # The agent uses few of the models, and building the others would slow its start.
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def build_parts_first(annotation: Any) -> None:
    """Builds a model from its leaves up. pydantic then shares each part's validator, where it would copy it."""
    for part in get_args(annotation):
        build_parts_first(part)
    if isinstance(annotation, type) and issubclass(annotation, Model) and not annotation.__pydantic_complete__:
        for field in annotation.model_fields.values():
            build_parts_first(field.annotation)
        annotation.model_rebuild()


class Owner(Model):
    uid: str


class Metadata(Model):
    name: str
    uid: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None
    owner_references: tuple[Owner, ...] = ()


class Resource(Model):
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name


def cel(*rules: tuple[str, str]) -> Json:
    """Schema keys that make the API server enforce each (rule, message)."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


def checked(*rules: tuple[str, str], **schema: Any) -> Any:
    """For `Annotated`: CEL rules, and the schema bounds that keep their estimated cost within budget."""
    return Field(json_schema_extra={**schema, **cel(*rules)} if rules else schema)


# Up to 1.33.4 the API server ignores the maxLength of an int-or-string when it estimates a rule's cost. Inside a list,
# it then refuses any rule that reads such a field whole, as matches(), string() and == do. These two are cheap.
IS_STRING = "type(self) in [string]"


def has_characters(quantifier: Literal["all", "exists"], characters: str, max_length: int) -> str:
    """A CEL rule that all, or some, of a string's first `max_length` characters are among `characters`."""
    in_range = "i >= size(self) ||" if quantifier == "all" else "i < size(self) &&"
    return f"{list(range(max_length))}.{quantifier}(i, {in_range} '{characters}'.indexOf(self.charAt(i)) >= 0)"


NamespaceName = Annotated[
    str,
    checked(
        (
            "self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
            "write a namespace's exact name, without wildcards, in lower-case letters, digits and '-', such as home",
        ),
        maxLength=63,
    ),
]


def explain(error: ValidationError) -> str:
    """One line that names each bad field."""
    causes = []
    for item in error.errors():
        cause = "no such field" if item["type"] == "extra_forbidden" else item["msg"].removeprefix("Value error, ")
        if item["type"] in ("literal_error", "int_type", "string_type"):
            cause += f", not {repr(item['input'])[:40]}"
        # A list whose only item is bad is also reported as too short.
        if item["type"] != "too_short" or not item["input"]:
            causes.append(f"{'.'.join(map(str, item['loc']))}: {cause}")
    return "; ".join(causes)
