"""Text in YAML, JSON or JSON Lines, as documents that know their line."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import yaml

from hostfit.errors import HostfitError

_Loader: type[yaml.SafeLoader] = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BLANK = re.compile(r"(?:\s+|#.*)*")
_JSON_LINES = re.compile(r'\s*\{\s*".*\}[ \t]*\n\s*\{')


class DocumentError(HostfitError):
    """A user's file cannot be used. The message starts with the place."""


@dataclass(frozen=True)
class Document:
    file: str
    line: int
    value: Any

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


def load(text: str, file: str) -> list[Document]:
    """The documents as plain data. Empty ones are left out."""
    if (parts := _json_parts(text, file, 0)) is not None:
        return [Document(file, line + 1, value) for line, _, value in parts if value is not None]
    documents = []
    for _, node in compose(text, file):
        line = node.start_mark.line + 1
        with _yaml_errors(text, file, 0):
            try:
                value = yaml.constructor.SafeConstructor().construct_document(node)
            except ValueError as error:
                raise DocumentError(f"{file}:{line}: {error}: put the value in quotes") from error
        documents.append(Document(file, line, value))
    return documents


def compose(text: str, file: str, lines_before: int = 0) -> list[tuple[int, yaml.Node]]:
    """The documents as nodes, which keep quotes and lines. With each comes the number to add to its lines."""
    parts = _json_parts(text, file, lines_before)
    # YAML holds JSON, but for its tabs and its way to put one document after another.
    sources = [(line, part.replace("\t", " ")) for line, part, _ in parts] if parts else [(lines_before, text)]
    found = []
    for line, source in sources:
        with _yaml_errors(source, file, line):
            found += [(line, node) for node in yaml.compose_all(source, _Loader) if not is_null(node)]
    return found


def is_null(node: yaml.Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


def _json_parts(text: str, file: str, line: int) -> list[tuple[int, str, Any]] | None:
    """Each JSON value with its text and the lines before it, or None if this may be YAML."""
    if text.lstrip().startswith(("{", "[", "//")):
        text = re.sub(r"(?m)^[ \t]*//.*", "", text)
    decoder, parts, counted, end, lines_before = json.JSONDecoder(), [], 0, 0, line
    while (blank := _BLANK.match(text, end)) and (start := blank.end()) < len(text):
        if text[start] not in "{[":
            return None
        line += text.count("\n", counted, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if _JSON_LINES.match(text):
                raise DocumentError(f"{file}:{lines_before + error.lineno}: not valid JSON: {error.msg}") from error
            return None
        except (RecursionError, ValueError) as error:
            raise DocumentError(f"{file}:{line + 1}: not usable JSON: {error}") from error
        parts.append((line, text[start:end], value))
        counted = start
    return parts


@contextmanager
def _yaml_errors(text: str, file: str, lines_before: int) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        lines = text.rstrip("\n").split("\n")
        index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        hint = ": indent with spaces, not tabs" if re.match(r" *\t", lines[index]) else ""
        if not hint and (spot := text.find("\xa0")) >= 0:
            line = lines_before + text.count("\n", 0, spot) + 1
            hint = f": line {line} has a no-break space (U+00A0), so type a plain one"
        hint = ": render the template first" if "{{" in text and not hint else hint
        cause = f"not valid YAML or JSON: {error.problem}, at {lines[index].strip()[:60]!r}{hint}"
        raise DocumentError(f"{file}:{lines_before + index + 1}: {cause}") from error
    except yaml.reader.ReaderError as error:
        line = lines_before + text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise DocumentError(f"{file}:{line}: remove the control character U+{error.character:04X}") from error
