"""The errors that bad input causes."""

from importlib import import_module
from types import ModuleType


class MidialignError(Exception):
    """Bad input. The message is one line that names the file or value, and the cause."""


class NotMidiError(MidialignError):
    """A file holds no MIDI header."""


def printable(text: str) -> str:
    """Text from a file or its name, without what a terminal would take as a command."""
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that says what to install."""
    try:
        return import_module(module)
    except ImportError:
        raise MidialignError(
            f'{purpose} needs {module}: run pip install ".[{extra}]" in a clone of midialign'
        ) from None
