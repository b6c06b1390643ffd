"""The errors that bad input causes."""


class MidialignError(Exception):
    """Bad input. The message is one line that names the file or value, and the cause."""


class NotMidiError(MidialignError):
    """A file holds no MIDI header."""


def printable(text: str) -> str:
    """Text from a file or its name, without what a terminal would take as a command."""
    return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in text)
