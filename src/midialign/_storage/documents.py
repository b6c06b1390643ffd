"""JSON files that say what they are, and in which version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from midialign._storage.files import PathLike, open_input, write_bytes
from midialign.errors import MidialignError
from midialign.limits import MAX_DOCUMENT_BYTES


def write_document(
    path: PathLike, kind: str, version: int, fields: dict[str, Any], *, indent: int | None = 1
) -> None:
    """Save `fields` as the format "midialign `kind`"."""
    document = {"format": f"midialign {kind}", "version": version, **fields}
    write_bytes(path, (json.dumps(document, indent=indent, allow_nan=False) + "\n").encode())


def read_document(path: PathLike, kind: str, version: int, *, typed: bool = False) -> dict[str, Any]:
    """The fields of a document up to `version`. One that people may have `typed` need not name its format."""
    with open_input(path) as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise MidialignError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise MidialignError(f"{path} is not JSON: {error}") from None
    name = f"midialign {kind}"
    if not isinstance(fields, dict) or fields.pop("format", name if typed else None) != name:
        raise MidialignError(f"{path} is not a {name} file")
    found = fields.pop("version", version)
    if found not in range(1, version + 1):
        raise MidialignError(
            f"{path} has version {found} of its format, and this midialign reads {version}: upgrade it"
        )
    return fields


@contextmanager
def expecting(path: PathLike) -> Iterator[None]:
    """Blame the file for a field that is missing or of the wrong kind."""
    try:
        yield
    except (KeyError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise MidialignError(f"{path} is damaged: {type(error).__name__}: {error}") from error
