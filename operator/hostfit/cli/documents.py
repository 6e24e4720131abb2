"""Reads the files that users name on the command line. `-` is standard input."""

import codecs
import re
import sys
from pathlib import Path

from hostfit.api.documents import Document, DocumentError, load

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def display_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def read_documents(path: str) -> list[Document]:
    """Each document of a file in YAML, JSON or JSON Lines."""
    return load(read_text(path), display_name(path))


def read_text(path: str) -> str:
    """The text, with plain newlines and without byte order marks or a Markdown fence around it."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise DocumentError(f"cannot read {path}: {error.strerror}") from error
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"the byte 0x{data[error.start]:02x} is not {encoding.upper()}: save the file as UTF-8"
        raise DocumentError(f"{display_name(path)}:{line}: {cause}") from error
    # Files joined with cat have a mark at the start of each part. DOS editors end a file with Ctrl-Z.
    text = re.sub("(?m)^\ufeff+", "", re.sub(r"\r+\n|\r", "\n", text)).removesuffix("\x1a")
    return re.sub(r"(?m)^```\w*$", "", text) if text.lstrip().startswith("```") else text


def _encoding(data: bytes) -> str:
    for marks, encoding in _MARKS:
        if data.startswith(marks):
            return encoding
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data[:2].find(0), "utf-8")
