"""The pairs of a batch, from a table, a folder or the output of `match`."""

import hashlib
import logging
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from midialign._storage.documents import expecting
from midialign._storage.files import PathLike, open_input
from midialign._storage.folders import absolute, is_audio, is_midi, is_score, walk
from midialign._storage.journal import match_journal
from midialign._storage.tables import read_table
from midialign.errors import MidialignError

_NAME_BYTES = 120  # of a recording's name, in the names of its outputs


@dataclass(frozen=True, slots=True)
class Pair:
    """Absolute paths, each empty if it is not given."""

    audio: str
    midi: str
    anchors: str = ""
    fault: str = ""  # why it cannot be aligned, if that is known already
    own_cells: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # its table's other columns

    @classmethod
    def of(
        cls, *paths: PathLike | None, fault: str = "", own_cells: Iterable[tuple[str, str]] = ()
    ) -> "Pair":
        audio, midi, anchors = (absolute(path) if path else "" for path in (*paths, None)[:3])
        return cls(audio, midi, anchors, fault, tuple(own_cells))

    @property
    def name(self) -> str:
        """What its outputs are called: the recording's name, and a digest that tells it from all others."""
        digest = hashlib.sha256(os.fsencode("\0".join([self.audio, self.midi, self.anchors]))).hexdigest()
        stem = (
            Path(self.audio).stem.strip(". ").encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
        )
        return f"{stem or 'pair'}-{digest[:10]}"


def read_pairs(source: PathLike | Iterable[Any]) -> list[Pair]:
    """From a path, or from tuples of a recording, a MIDI file and perhaps a table of anchors."""
    if not isinstance(source, str | os.PathLike):
        pairs, source = [_from_tuple(each) for each in source], "the list"
    elif Path(source).is_dir():
        pairs = _from_folder(source)
    else:
        with open_input(source) as file:
            is_json = file.peek(2).startswith(b'{"')
        pairs = _from_matches(Path(source)) if is_json else _from_table(source)
    if not pairs:
        raise MidialignError(f"{source} holds no pairs")
    return pairs


def _from_tuple(paths: Any) -> Pair:
    if not (
        isinstance(paths, tuple | list)
        and len(paths) in (2, 3)
        and all(isinstance(path, str | os.PathLike) for path in [*paths[:2], *filter(None, paths[2:])])
    ):
        raise MidialignError(
            f"a pair must be two paths, (audio, midi), and perhaps anchors; not {paths!r:.80}"
        )
    return Pair.of(*paths)


def _from_table(path: PathLike) -> list[Pair]:
    pairs, table = [], read_table(path, "audio", "midi", optional=["anchors"])
    titles, own_cells = table.other_columns("audio", "midi", "anchors")
    for row, cells in zip(table.rows, own_cells, strict=True):
        audio, midi, anchors = map(row.path, ("audio", "midi", "anchors"))
        fault = "" if audio and midi else str(row.error(f"{'midi' if audio else 'audio'} is empty"))
        pairs.append(Pair.of(audio, midi, anchors, fault=fault, own_cells=zip(titles, cells, strict=True)))
    return pairs


def _from_matches(path: Path) -> list[Pair]:
    journal, pairs = match_journal(path), []
    journal.read()
    with expecting(path):
        for found in journal:
            for best in found["matches"][:1]:
                if best["verdict"] == "match":
                    # `match --json` repeats a path as it was typed, so it may start from either folder.
                    beside = path.parent / found["audio"]
                    pairs.append(Pair.of(beside if beside.exists() else found["audio"], best["midi"]))
    if others := len(journal) - len(pairs):
        logging.getLogger("midialign").info(f"{others:,} recording(s) in {path} have no match.")
    return pairs


def _from_folder(folder: PathLike) -> list[Pair]:
    """Each recording goes with the MIDI file of its name: one beside it, or else the likest in place."""
    recordings, songs = [], defaultdict(list)
    for path in walk(folder):
        if is_audio(path):
            recordings.append(path)
        elif is_score(path):
            songs[_folded(path.stem)].append(path)
    heard = {(path.parent, _folded(path.stem)) for path in recordings}
    beside, apart = defaultdict[tuple[Path, str], list[Path]](list), defaultdict[str, list[Path]](list)
    for name, paths in songs.items():
        for path in paths:
            (beside[path.parent, name] if (path.parent, name) in heard else apart[name]).append(path)

    pairs = []
    for audio in recordings:
        name = _folded(audio.stem)
        rivals = beside.get((audio.parent, name)) or _likest(audio, apart.get(name, []))
        rivals = [path for path in rivals if is_midi(path)] or rivals  # a score beside its own export
        if len(rivals) == 1:
            pairs.append(Pair.of(audio, rivals[0]))
        else:
            why = f"could go with {rivals[0]} or {rivals[1]}" if rivals else "has no MIDI file of its name"
            pairs.append(Pair.of(audio, None, fault=f"{audio} {why}"))
    if not any(pair.midi for pair in pairs):
        example = f": {pairs[0].fault}" if pairs else ", such as take.mp3 and take.mid"
        raise MidialignError(f"{folder} holds no recording and MIDI file that pair by name{example}")
    return pairs


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _likest(audio: Path, songs: list[Path]) -> list[Path]:
    """Those that share the most folder names with it, as midi/bach/1.mid does with audio/bach/1.wav."""
    folders = set(audio.parts[:-1])
    shared = [len(folders.intersection(song.parts[:-1])) for song in songs]
    most = max(shared, default=0)
    return [song for song, count in zip(songs, shared, strict=True) if count == most]
