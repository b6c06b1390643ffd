"""The errors that bad input causes."""


class MidialignError(Exception):
    """Bad input. The message is one line that names the file or value, and the cause."""


class NotMidiError(MidialignError):
    """A file holds no MIDI header."""
