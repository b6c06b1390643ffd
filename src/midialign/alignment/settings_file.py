"""Either method's settings, checked against what their fields declare, and kept in JSON files.

A tunable field has `metadata={"range": (low, high)}` or `metadata={"choices": (...)}`. One that a search
must leave alone has "limits" in place of "range".
"""

from dataclasses import Field, asdict, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from midialign._storage.documents import read_document, write_document
from midialign._storage.files import PathLike
from midialign.errors import MidialignError

Settings = TypeVar("Settings")

STUDY_SETTINGS = "settings.json"  # in a study's folder, its best system
_KIND, _VERSION = "settings", 1


def read_settings(path: PathLike, cls: type[Settings]) -> Settings:
    """Settings from a study, or from a JSON object. Fields that it leaves out keep their defaults."""
    if Path(path).is_dir():
        if not Path(path, STUDY_SETTINGS).exists():
            raise MidialignError(f"{path} is not a finished study: it has no {STUDY_SETTINGS}")
        path = Path(path, STUDY_SETTINGS)
    values = read_document(path, _KIND, _VERSION, typed=True)
    try:
        return settings_from(values, cls)
    except MidialignError as error:
        raise MidialignError(f"{path}: {error}") from None


def write_settings(path: PathLike, settings: Any) -> None:
    """Save every field."""
    write_document(path, _KIND, _VERSION, asdict(settings))


def settings_from(values: dict[str, Any], cls: Any) -> Any:
    """A checked `cls` from field names and values."""
    names = [each.name for each in fields(cls)]
    if unknown := [name for name in values if name not in names]:
        raise MidialignError(
            f"{unknown[0]!r} is not a setting of the chosen method, which has {', '.join(names)}"
        )
    return cls(**values)


def check_settings(settings: Any) -> None:
    """Refuse a value that is outside its field's choices or range, or not of its default's kind."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if wanted := _fault(each, value):
            raise MidialignError(f"{each.name} must be {wanted}, not {value!r}")


def _fault(field: Field[Any], value: Any) -> str | None:
    """What the value should have been, if it is not that."""
    default = field.default
    if isinstance(default, bool):
        return None if isinstance(value, bool) else "true or false"
    if choices := field.metadata.get("choices"):
        return None if value in choices else f"one of {', '.join(map(str, choices))}"
    if not isinstance(default, int | float):
        return None if default is None or isinstance(value, type(default)) else f"like {default!r}"
    kind, wanted = (Integral, "a whole number") if isinstance(default, int) else (Real, "a number")
    low, high = field.metadata.get("range") or field.metadata["limits"]
    if isinstance(value, kind) and not isinstance(value, bool) and (value == default or low <= value <= high):
        return None
    return f"{wanted} from {low:g} to {high:g}"
