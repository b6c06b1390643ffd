"""The pairs of a batch that can be rated, and the table of their ratings."""

import hashlib
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

from midialign._storage.documents import expecting
from midialign._storage.files import PathLike
from midialign._storage.folders import absolute
from midialign._storage.tables import Row, read_table, write_table
from midialign.batch.folder import RESULTS, batch_journal, file_of
from midialign.errors import MidialignError

RATINGS = "ratings.csv"
SCALE = range(1, 6)
_VERSION = 1
_COLUMNS = ("audio", "midi", "rating", "remark", "pair", "alignment", "version")


@dataclass(frozen=True)
class Item:
    """One alignment to be discounted."""

    pair: str
    audio: str
    midi: str
    result: Path
    alignment: str  # changes when the time map does
    confidence: float
    earlier: dict[str, float] = field(default_factory=dict, compare=False)  # its past alignments' confidences


@dataclass(frozen=True)
class Rating:
    value: int | None  # None while there is only a remark
    remark: str = ""


def items_of(folder: PathLike) -> list[Item]:
    """The pairs of results.csv that were aligned, rejected or not, in a fixed order that betrays nothing."""
    journal, results, items = batch_journal(Path(folder)), Path(folder, RESULTS), {}
    if not journal.path.is_file():
        raise MidialignError(f"{folder} is not the folder of a batch; make one with midialign batch")
    if not results.is_file():
        raise MidialignError(f"{folder} has no {RESULTS} yet; run its batch again to finish it")
    journal.read()
    for row in read_table(results, "audio", "midi", "pair").rows:
        name = row.text("pair")
        if (record := journal.get(name)) and "alignment" in record and Path(name).name == name:
            audio, midi = (absolute(row.path(side) or "") for side in ("audio", "midi"))
            with expecting(journal.path):
                confidence = float(record["confidence"])
                earlier = {key: float(value) for key, value in record.get("earlier", {}).items()}
            result = file_of(Path(folder), name, "result")
            items[name] = Item(name, audio, midi, result, record["alignment"], confidence, earlier)
    if not items:
        raise MidialignError(f"{results} has no pair that was aligned")
    return sorted(items.values(), key=lambda item: hashlib.sha256(item.pair.encode()).digest())


class Ratings:
    """A table of ratings. It is read anew for each use, since someone may be editing it too."""

    def __init__(self, path: Path, items: list[Item]) -> None:
        self.path = path
        self._by_name = {item.pair: item for item in items}
        self._by_paths: dict[tuple[str, ...], list[Item]] = {}
        for item in items:
            for key in ((item.audio, item.midi), (item.audio, "")):
                self._by_paths.setdefault(key, []).append(item)

    def read(self) -> dict[Item, Rating]:
        """The ratings, each with the alignment that was heard. Of two for one alignment, the later counts."""
        ratings, others = {}, 0
        for row in self._rows():
            if (row.text("rating") or row.text("remark")) and (item := self._item(row)):
                if row.text("rating") or item not in ratings:
                    ratings[item] = _rating(row)
            else:
                others += bool(row.text("rating"))
        if others:
            logging.getLogger("midialign").info(
                f"{others:,} rating(s) in {self.path} do not count: their pair is not in the batch."
            )
        return ratings

    def save(self, item: Item, rating: Rating) -> None:
        """Add or replace one rating. Every other row, and every column that someone added, stays."""
        rows = self._rows()
        columns = list(dict.fromkeys([*(rows[0].table.columns if rows else ()), *_COLUMNS]))
        cells = [{column: row.text(column) for column in columns} for row in rows]
        earlier = [each for each, row in zip(cells, rows, strict=True) if self._item(row) == item]
        if not earlier:
            cells.append({})
        values = item.audio, item.midi, rating.value or "", rating.remark, item.pair, item.alignment, _VERSION
        (earlier or cells)[-1].update(zip(_COLUMNS, map(str, values), strict=True))
        write_table(self.path, columns, ([each.get(column) for column in columns] for each in cells))

    def _rows(self) -> list[Row]:
        if not self.path.exists():
            return []
        rows = read_table(self.path, ("audio", "pair"), "rating", optional=_COLUMNS).rows
        for row in rows:
            if row.text("version") and row.number("version") != _VERSION:
                raise row.error(f"it has version {row.text('version')}, and this midialign reads {_VERSION}")
        return rows

    def _item(self, row: Row) -> Item | None:
        item = self._by_name.get(row.text("pair"))
        if item is None:
            key = tuple(absolute(path) if (path := row.path(side)) else "" for side in ("audio", "midi"))
            found = self._by_paths.get(key, [])
            if len(found) > 1 and not row.text("pair"):
                raise row.error(f"{row.text('audio')} is in several pairs; add the column pair of {RESULTS}")
            item = found[0] if found else None
        if item is None or (heard := row.text("alignment")) in ("", item.alignment):
            return item
        return (
            replace(item, alignment=heard, confidence=item.earlier[heard]) if heard in item.earlier else None
        )


def _rating(row: Row) -> Rating:
    if not row.text("rating"):
        return Rating(None, row.text("remark"))
    if (value := row.number("rating")) not in SCALE:
        raise row.error(f"the rating must be 1, 2, 3, 4 or 5, not {row.text('rating')}")
    return Rating(int(value), row.text("remark"))
