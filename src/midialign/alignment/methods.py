"""The table of methods. It is light enough for `--help`: a method is imported when it is first used."""

import os
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from midialign.alignment.settings_file import read_settings
from midialign.errors import MidialignError

if TYPE_CHECKING:
    from midialign.alignment.default import Settings
    from midialign.alignment.paper import PaperSettings

AnySettings: TypeAlias = "Settings | PaperSettings"


@dataclass(frozen=True)
class Method:
    """A package of `alignment`, whose `align` takes a recording, a score, settings and constraints."""

    name: str
    settings_name: str
    takes_constraints: bool  # anchors, a maximum shift, a transposition and tracks
    uses_index: bool  # `match` verifies the index's proposals with it, and otherwise aligns every song
    metric: str  # the error that the lab tunes it on, and holds its confidence against
    is_reproduction: bool  # it has the paper's scores, and its search must not know the published answer

    @property
    def package(self) -> ModuleType:
        return import_module(f"midialign.alignment.{self.name}")

    @property
    def settings_type(self) -> type[AnySettings]:
        return getattr(self.package, self.settings_name)

    def settings(self, given: object) -> AnySettings:
        """From None, a settings object, or the path of a settings file or a study."""
        if isinstance(given, str | os.PathLike):
            return read_settings(given, self.settings_type)
        if given is None:
            return self.settings_type()
        if not isinstance(given, self.settings_type):
            kind = type(given).__name__
            raise MidialignError(f"this method's settings must be a {self.settings_name}, not a {kind}")
        return given


METHODS = {
    "default": Method("default", "Settings", True, True, "onset", False),
    "paper": Method("paper", "PaperSettings", False, False, "path", True),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise MidialignError(f"the method must be {' or '.join(map(repr, METHODS))}, not {name!r}")
    return METHODS[name]
