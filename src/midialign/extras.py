"""Importing what only an optional extra installs."""

from importlib import import_module
from types import ModuleType

from midialign.errors import MidialignError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says what to install."""
    try:
        return import_module(module)
    except ImportError:
        raise MidialignError(
            f'{purpose} needs {module}: run pip install ".[{extra}]" in a clone of midialign'
        ) from None
