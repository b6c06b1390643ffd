"""A catalog on disk: a folder with the songs' reductions in SQLite, and a FAISS index made from them."""

import json
import os
import secrets
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import faiss

from midialign._storage.files import atomic
from midialign.catalog.reduction import Reduction
from midialign.catalog.windows import VERSION as VECTORS_VERSION
from midialign.errors import MidialignError

VERSION = 1
SONGS, WINDOWS = "songs.sqlite", "windows.faiss"
_APPLICATION = 0x6D616C6E  # in SQLite's header
_UNSOUND = FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RuntimeError
# Song numbers are never used again, so the index may keep those of songs that are gone.
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE catalog (identity TEXT, root BLOB);
CREATE TABLE songs (number INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE, stamp TEXT);
CREATE TABLE sketches (number INTEGER PRIMARY KEY, notes BLOB);
"""


@dataclass
class SongIndex:
    """The index, and which songs it has."""

    index: faiss.Index
    trained_for: int  # songs
    songs: int = 0  # that were ever added
    last_song: int = 0
    vectors: int = VECTORS_VERSION


class Store:
    """An open catalog. Changes last once they are committed."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database
        self.commit = database.commit
        self._identity, root = database.execute("SELECT identity, root FROM catalog").fetchone()
        self.root = Path(os.fsdecode(root))  # of the MIDI files

    def move_root(self, root: Path) -> None:
        self._database.execute("UPDATE catalog SET root = ?", [bytes(root)])
        self.root = root

    def songs(self) -> dict[str, tuple[int, str]]:
        """Each song's number and stamp, by its path from the root."""
        rows = self._database.execute("SELECT path, number, stamp FROM songs")
        return {os.fsdecode(path): (number, stamp) for path, number, stamp in rows}

    def numbers(self) -> list[int]:
        return [number for (number,) in self._database.execute("SELECT number FROM songs ORDER BY number")]

    def last_song(self) -> int:
        return self._database.execute("SELECT max(number) FROM songs").fetchone()[0] or 0

    def path(self, number: int) -> Path:
        row = self._database.execute("SELECT path FROM songs WHERE number = ?", [number]).fetchone()
        if row is None:
            raise MidialignError(f"{self.folder} was changed during the search")
        return self.root / os.fsdecode(row[0])

    def paths(self) -> list[Path]:
        return [self.root / name for name in sorted(self.songs())]

    def state(self) -> str:
        """Text that changes when a search might give another answer."""
        (count,) = self._database.execute("SELECT count(*) FROM songs").fetchone()
        return f"{self._identity}:{count}:{self.last_song()}:{zlib.crc32(bytes(self.root))}"

    def check_ready(self) -> None:
        """Refuse a search that could miss songs of the catalog."""
        again = f"midialign index MIDI_DIR -o {self.folder}"
        if not self.root.is_dir():
            raise MidialignError(f"the MIDI files of {self.folder} are no longer in {self.root}; run {again}")
        try:
            with (self.folder / WINDOWS).open("rb") as file:
                ready = self._header(file)["last_song"] >= self.last_song()
        except _UNSOUND:
            ready = False
        if not ready:
            raise MidialignError(f"the catalog {self.folder} is not finished; run {again}")

    def reductions(self, numbers: Iterable[int]) -> Iterator[tuple[int, Reduction]]:
        """Of those songs that are still there."""
        for number in numbers:
            if row := self._database.execute(
                "SELECT notes FROM sketches WHERE number = ?", [number]
            ).fetchone():
                yield number, Reduction.from_bytes(row[0])

    def add(self, path: str, stamp: str, reduction: bytes) -> None:
        song = self._database.execute(
            "INSERT INTO songs (path, stamp) VALUES (?, ?)", [os.fsencode(path), stamp]
        )
        self._database.execute("INSERT INTO sketches VALUES (?, ?)", [song.lastrowid, reduction])

    def remove(self, numbers: Iterable[int]) -> None:
        rows = [(number,) for number in numbers]
        self._database.executemany("DELETE FROM songs WHERE number = ?", rows)
        self._database.executemany("DELETE FROM sketches WHERE number = ?", rows)

    def is_outdated(self) -> bool:
        """Whether the index of a catalog that is ready holds the vectors of another version."""
        with (self.folder / WINDOWS).open("rb") as file:
            return self._header(file)["vectors"] != VECTORS_VERSION

    def read_neighbours(self) -> SongIndex | None:
        """None if the index is missing, damaged, outdated or another catalog's.

        The reductions can make it again.
        """
        try:
            with (self.folder / WINDOWS).open("rb") as file:
                header = self._header(file)
                if header["vectors"] != VECTORS_VERSION:
                    return None
                reader = faiss.PyCallbackIOReader(file.read)  # type: ignore[attr-defined]
                return SongIndex(faiss.read_index(reader), **header)
        except _UNSOUND:
            return None

    def _header(self, file: BinaryIO) -> dict[str, int]:
        header = json.loads(file.readline(1000))
        if header.pop("catalog") != self._identity:
            raise ValueError("another catalog's index")
        return {"vectors": 1} | header

    def write_neighbours(self, neighbours: SongIndex) -> None:
        header = {name: value for name, value in vars(neighbours).items() if name != "index"}
        with atomic(self.folder / WINDOWS) as scratch, scratch.open("wb") as file:
            file.write(json.dumps({"catalog": self._identity, **header}).encode() + b"\n")
            file.write(faiss.serialize_index(neighbours.index).data)  # so that a full disk is an OSError


@contextmanager
def open_store(folder: Path, *, new_root: Path | None = None) -> Iterator[Store]:
    """Open a catalog. With `new_root`, make it if it is not there."""
    if new_root is None and not (folder / SONGS).is_file():
        fault = "is not a catalog" if folder.exists() else "does not exist"
        raise MidialignError(f"{folder} {fault}; make one with: midialign index MIDI_DIR -o CATALOG")
    try:
        with closing(sqlite3.connect(folder / SONGS, timeout=60)) as database:
            application, version, tables = (
                database.execute(query).fetchone()[0]
                for query in (
                    "PRAGMA application_id",
                    "PRAGMA user_version",
                    "SELECT count(*) FROM sqlite_master",
                )
            )
            if not tables and new_root is not None:
                database.executescript(_SCHEMA)
                database.execute("INSERT INTO catalog VALUES (?, ?)", [secrets.token_hex(8), bytes(new_root)])
                database.commit()
            elif application != _APPLICATION:
                raise MidialignError(f"{folder} is not a catalog, or was never finished")
            elif version != VERSION:
                raise MidialignError(
                    f"{folder} is a catalog of version {version}, and this midialign reads {VERSION}:"
                    " upgrade it, or index into a new catalog"
                )
            yield Store(folder, database)
    except (sqlite3.Error, zlib.error, PermissionError) as error:
        raise MidialignError(f"the catalog {folder} cannot be used: {error}") from error
