"""An HTML file that holds its own style, scripts and data, and may load nothing else."""

import base64
import hashlib
import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from midialign._storage.files import PathLike, atomic
from midialign.errors import printable


def write_page(
    path: PathLike,
    template: str,
    fields: dict[str, str],
    data: dict[str, Any],
    styles: Iterable[str],
    scripts: Iterable[str],
    chunks: Iterable[str],
) -> None:
    """`template`, `styles` and `scripts` name files in page/. `fields` and `chunks` are HTML."""
    style, script = ("\n".join(map(_asset, names)) for names in (styles, scripts))
    before, after = _asset(template).split("$chunks")
    fields = fields | {
        "style_digest": _digest(style),
        "script_digest": _digest(script),
        "style": style,
        "script": script,
        "data": json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    }
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.write(Template(before).substitute(fields))
        file.writelines(chunks)
        file.write(Template(after).substitute(fields))


def html_text(text: str) -> str:
    return escape(printable(text))


def in_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def json_numbers(values: Any) -> list[Any]:
    """An array as a list, rounded, with null for NaN."""
    return [None if value != value else value for value in values.round(4).tolist()]


def _asset(name: str) -> str:
    return (files("midialign.report") / "page" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{in_base64(hashlib.sha256(text.encode()).digest())}'"
