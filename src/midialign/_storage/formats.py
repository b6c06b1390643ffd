"""Checks on the name of an output: what format it promises, and whether it can be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from midialign._storage.files import PathLike, refuse_inputs
from midialign._storage.folders import MIDI_SUFFIXES, is_audio
from midialign.errors import MidialignError

SOUND_SUFFIXES = (".wav", ".flac", ".aif", ".aiff", ".mp3", ".ogg", ".opus", ".m4a")
# A name that ends like one of these promises that format. Any other ending promises nothing.
_FORMAT_SUFFIXES = {
    *MIDI_SUFFIXES,
    *(
        ".json",
        ".jsonl",
        ".jams",
        ".match",
        ".csv",
        ".tsv",
        ".xls",
        ".xlsx",
        ".ods",
        ".parquet",
        ".npy",
        ".npz",
    ),
    *(".musicxml", ".xml", ".mxl", ".mei", ".krn", ".abc", ".ly", ".mscz", ".mscx", ".sib", ".gp", ".gp5"),
    *(".srt", ".vtt", ".lrc", ".ass", ".ssa", ".textgrid", ".svl", ".sv", ".yaml", ".yml", ".toml"),
    *(".html", ".htm", ".pdf", ".png", ".jpg", ".jpeg", ".svg", ".docx", ".zip", ".gz", ".sf2"),
}


def check_name(path: PathLike, suffixes: tuple[str, ...]) -> None:
    """Refuse a name that promises another format than those of `suffixes`."""
    suffix = Path(path).suffix.lower()
    if suffix in suffixes:
        return
    if suffixes is SOUND_SUFFIXES:
        raise MidialignError(
            f"{path} does not end in a sound format that can be written: {' '.join(suffixes)}"
        )
    if is_audio(Path(path)):  # a slip such as `-o take2.mp3` must not cost a recording
        raise MidialignError(
            f"{path} is named like a recording, but it would hold no sound; for that, use --listen"
        )
    if suffix in _FORMAT_SUFFIXES:
        raise MidialignError(f"{path} cannot be written as {suffix}; end its name in {' or '.join(suffixes)}")


def check_paths(paths: dict[str, str], inputs: Sequence[PathLike | None]) -> None:
    """Refuse before the work what would otherwise fail after it. `paths` are by option."""
    taken: dict[str, str] = {}
    for option, path in paths.items():
        refuse_inputs(path, inputs)
        target = Path(os.path.realpath(path))
        if (other := taken.setdefault(os.path.normcase(target), option)) != option:
            raise MidialignError(f"--{other} and --{option} both name {path}")
        try:
            if not target.parent.is_dir():
                raise MidialignError(f"{path} cannot be written: its folder does not exist")
            target.stat()
        except FileNotFoundError:
            pass
        except OSError as error:
            raise MidialignError(f"{path} cannot be written: {error.strerror}") from error
        if target.is_dir():
            raise MidialignError(f"{path} is a folder; --{option} needs the name of a file")
        if not os.access(target.parent, os.W_OK):
            raise MidialignError(f"{path} cannot be written: its folder is read-only")
