"""Which of the journal's records is each pair's, also after the batch or its inputs have moved."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from midialign._storage.folders import stamp
from midialign._storage.journal import Journal
from midialign._storage.tables import read_table
from midialign.batch.folder import RESULTS
from midialign.batch.pairs import Pair
from midialign.errors import MidialignError


def names_of(pairs: list[Pair], folder: Path, journal: Journal) -> list[str]:
    """A pair keeps the name that an earlier run gave it, which its files and its ratings bear."""
    names = {pair: pair.name for pair in pairs}
    unknown = [pair for pair, name in names.items() if name not in journal]
    if unknown and len(journal):
        taken, earlier = set(names.values()), dict[str, list[str]]()
        for name, keys in _earlier_keys(folder, journal):
            for key in keys:
                earlier.setdefault(key, []).append(name)
        all_keys = [keys_of(pair, folder) for pair in unknown]
        for surest_first in zip(*all_keys, strict=True):
            for pair, key in zip(unknown, surest_first, strict=True):
                free = [name for name in earlier.get(key, ()) if name not in taken]
                if free and names[pair] == pair.name:
                    names[pair] = free[0]
                    taken.add(free[0])
    return [names[pair] for pair in pairs]


def keys_of(pair: Pair, folder: Path) -> list[str]:
    """A pair's paths; its paths from the batch's folder; and its files' names, sizes and dates."""
    paths = [path for path in (pair.audio, pair.midi, pair.anchors) if path]
    files = [f"{Path(path).name} {stamp(path)}" for path in paths]
    return ["\0".join(each) for each in (paths, [_relative(path, folder) for path in paths], files)]


def _relative(path: str, folder: Path) -> str:
    with suppress(ValueError):  # on another drive
        return os.path.relpath(path, folder)
    return path


def _earlier_keys(folder: Path, journal: Journal) -> Iterator[tuple[str, list[str]]]:
    """Version 1 of the journal has no keys, but its table of results has the paths that they are made of."""
    without = set()
    for record in journal:
        yield record["pair"], record.get("keys", [])
        if record["version"] == 1:
            without.add(record["pair"])
    with suppress(MidialignError):
        for row in read_table(folder / RESULTS, "audio", "midi", "pair", "result").rows if without else ():
            if row.text("pair") in without and row.text("result"):
                pair = Pair(row.text("audio"), row.text("midi"), row.text("anchors"))
                yield row.text("pair"), keys_of(pair, Path(row.text("result")).parent.parent)[:2]
