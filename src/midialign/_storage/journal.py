"""Finished work, a line of JSON at a time, so that a run can go on from wherever it was stopped."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from midialign._storage.files import atomic, open_input
from midialign._storage.folders import locked
from midialign.errors import MidialignError

Record = dict[str, Any]


class Journal:
    """Records by the value of one field. A later record replaces an earlier one."""

    def __init__(self, path: Path, kind: str, version: int, key: str) -> None:
        self.path, self._key = path, key
        self._format: Record = {"format": f"midialign {kind}", "version": version}
        self._lines: dict[str, bytes] = {}  # unparsed, which takes a quarter of the memory

    def line(self, record: Record) -> bytes:
        return json.dumps(self._format | record | self._format).encode() + b"\n"

    def get(self, key: str) -> Record | None:
        return json.loads(self._lines[key]) if key in self._lines else None

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[Record]:
        return map(json.loads, self._lines.values())

    def read(self) -> int:
        """Take in the file. Returns how many bytes are sound: a kill may have cut the last line short."""
        if self.path.is_file() and not self.path.stat().st_size:
            return 0
        opening, size = self.line({})[:-2], 0
        with open_input(self.path) as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        self._take(line)
                except (ValueError, KeyError, TypeError, RecursionError):
                    if not line.endswith(b"\n") and line.startswith(opening[: len(line)]):
                        break
                    name = self._format["format"]
                    raise MidialignError(f"{self.path}, line {number}, was not written by {name}") from None
                size += len(line)
        return size

    def _take(self, line: bytes) -> None:
        record = json.loads(line)
        if record["format"] != self._format["format"]:
            raise ValueError
        if record["version"] not in range(1, self._format["version"] + 1):
            raise MidialignError(
                f"{self.path} has version {record['version']} of its format,"
                f" and this midialign reads {self._format['version']}: upgrade it"
            )
        self._lines[record[self._key]] = line.rstrip() + b"\n"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Read the file or make it, and let this run alone `add` to it."""
        with self._blamed():
            if self.path.exists() and not self.path.is_file():
                raise MidialignError(f"{self.path} cannot be written: it is not a regular file")
            self.path.open("ab").close()
        with locked(self.path):
            size = self.read()
            with self._blamed(), self.path.open("r+b") as file:
                file.seek(max(size - 1, 0))
                ending = file.read(size and 1)
                if size < self.path.stat().st_size:
                    file.truncate(size)
                if ending not in (b"", b"\n"):
                    file.write(b"\n")
            yield

    def add(self, record: Record) -> None:
        line = self.line(record)
        with self._blamed(), self.path.open("ab") as file:
            file.write(line)
        self._lines[record[self._key]] = line

    def tidy(self, last: list[str]) -> None:
        """Write the file again without the records that were replaced, ending with these keys in order."""
        self._lines.update([(key, self._lines.pop(key)) for key in dict.fromkeys(last)])
        with atomic(self.path) as scratch, scratch.open("wb") as file:
            file.writelines(self._lines.values())

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MidialignError(f"{self.path} cannot be written: {error.strerror}") from error


def match_journal(path: Path) -> Journal:
    """A file of what `match` prints with --json, or writes with -o."""
    return Journal(path, "match", 1, key="audio")
