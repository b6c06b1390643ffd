"""Tables that people type or save from a spreadsheet, and tables that are safe to open in one."""

import csv
import io
import json
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from midialign._storage.files import PathLike, atomic, encoding_of, open_input
from midialign.errors import MidialignError
from midialign.limits import MAX_TABLE_BYTES

_DELIMITERS = ",;\t|"
_END = "\ud800"  # no decoded text holds this, so a cell that does has swallowed the end of the file
_TITLE_ROWS = 100  # how far down the header may be
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_UNDECODED = re.compile("[\udc80-\udcff]")
_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. A column that the table lacks reads as empty."""

    table: "Table"
    line: int  # from 1, as an editor counts
    cells: list[str]

    def error(self, cause: str) -> MidialignError:
        """An error to raise, which names the file and this row."""
        return MidialignError(f"{self.table.path}, row {self.line}: {cause}")

    def text(self, column: str) -> str:
        at = self.table.columns.get(column, len(self.cells))
        text = self.cells[at] if at < len(self.cells) else ""
        if not text.isascii() and _UNDECODED.search(text):
            raise self.error(f"{column} {text!r} is not UTF-8 text; save the table as CSV UTF-8")
        return text[1:] if text.startswith("'") and _FORMULA.match(text) else text

    def number(self, column: str, unit: str = "") -> float:
        """A finite number, with a decimal point or comma, and perhaps its `unit`."""
        text = unicodedata.normalize("NFKC", self.text(column)).replace("\u2212", "-").lstrip("'")
        plain = text = text.removesuffix(unit).rstrip()
        if grouped := _GROUPED.fullmatch(text):
            mark = grouped[1]
            if not _NUMBER.fullmatch(text):
                plain = text.replace(mark, "")
            elif mark != self.table.decimal_mark:
                whole, part = text.split(mark)
                raise self.error(f"{column} {text} is ambiguous; write {whole}{part} or {whole}{mark}{part}0")
        if not _NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
            raise self.error(f"{column} {text!r} is not a number" if text else f"{column} is empty")
        return value

    def seconds(self, column: str) -> float:
        """A time, as a number of seconds or like 1:23.5."""
        if not (clock := _CLOCK.fullmatch(self.text(column))):
            return self.number(column, "s")
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))

    def path(self, column: str) -> Path | None:
        """An absolute path, or None for an empty cell. A relative one starts from the table's folder."""
        return _located(text, self.table.folder) if (text := self.text(column)) else None


class Table:
    """The rows under a header. Column names are lower case, with `_` between words."""

    def __init__(self, path: PathLike, delimiter: str, header: list[str], titles: list[str]) -> None:
        self.titles = titles  # the header as it was typed
        self.path, self.folder, self.delimiter = path, Path(path).absolute().parent, delimiter
        self.columns = {name: at for at, name in enumerate(header) if name}
        self.rows: list[Row] = []

    def other_columns(self, *known: str) -> tuple[list[str], list[tuple[str, ...]]]:
        """The titles of the columns that are not `known`, and each row's cells under them."""
        taken = {self.columns.get(name) for name in known}
        places = [at for at, title in enumerate(self.titles) if title and at not in taken]
        rows = [self.titles, *(row.cells for row in self.rows)]
        rows = [[cells[at] if at < len(cells) else "" for at in places] for cells in rows]
        if _UNDECODED.search(text := " ".join(chain(*rows))):
            encoding = encoding_of(text.encode(errors="surrogateescape"))
            rows = [
                [cell.encode(errors="surrogateescape").decode(encoding, "replace") for cell in row]
                for row in rows
            ]
        return rows[0], list(map(tuple, rows[1:]))

    @cached_property
    def decimal_mark(self) -> str | None:
        """The mark of the numbers that leave no doubt, or None if they differ. It settles 1.234."""
        cells = (cell for row in self.rows for cell in row.cells)
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        marks = {m for cell in numbers if not _GROUPED.fullmatch(cell) for m in ".," if m in cell}
        if not marks:
            return "," if self.delimiter == ";" and any("," in cell for cell in numbers) else "."
        return marks.pop() if len(marks) == 1 else None


def read_table(path: PathLike, *required: str | tuple[str, ...], optional: Sequence[str] = ()) -> Table:
    """Read the first table whose header has the `required` columns. A tuple asks for any one of several."""
    text = _text(path)
    choices = [(each,) if isinstance(each, str) else each for each in required]
    wanted = {name for choice in choices for name in choice} | set(optional)
    for delimiter in sorted(_DELIMITERS, key=lambda each: not choices[1:] and each not in text[:4096]):
        records = _records(text, delimiter, path)
        for line, cells in _first_records(records):
            header = [re.sub(r"[\W_]+", "_", cell.casefold()).strip("_") for cell in cells]
            if all(set(choice) & set(header) for choice in choices):
                if twice := [name for name in header if name in wanted and header.count(name) > 1]:
                    raise MidialignError(f"{path}, row {line}: two columns are named {twice[0]}")
                return _filled(Table(path, delimiter, header, cells), cells, records)
    names = " and ".join(" or ".join(choice) for choice in choices)
    raise MidialignError(f"{path} has no header row that names the column{'s' * (len(choices) > 1)} {names}")


def read_paths(path: PathLike) -> list[Path]:
    """Read a list with a path a line. Lines that start with # are remarks."""
    lines = (line.strip().strip('"') for line in _text(path).splitlines())
    folder = Path(path).absolute().parent
    return [_located(line, folder) for line in lines if line and not line.startswith("#")]


def decoded_text(path: PathLike) -> str:
    """The text of a file that names no other files, so that its encoding may be guessed."""
    text = _text(path)
    data = text.encode(errors="surrogateescape")
    return data.decode(encoding_of(data), "replace") if _UNDECODED.search(text) else text


def _text(path: PathLike) -> str:
    with open_input(path) as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise MidialignError(f"{path} is larger than the limit of {MAX_TABLE_BYTES >> 20} MB for a table")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise MidialignError(f"{path} is a workbook or an archive; save the table as CSV UTF-8")
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(json.detect_encoding(data), "surrogateescape")):
            return text
    raise MidialignError(f"{path} is not a table or a list: it is not text")


def _located(text: str, folder: Path) -> Path:
    slashed = text.replace("\\", "/")
    # Systems differ in whether a letter and its accent are one character or two.
    spellings = dict.fromkeys(
        [text, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    )
    if len(spellings) > 1:
        text = next((each for each in spellings if os.path.lexists(folder / each)), slashed)
    return folder / os.path.expanduser(text)  # noqa: PTH111 (pathlib would raise on "~take.mp3")


def _records(text: str, delimiter: str, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with the line on which it starts."""
    lines = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if record == [_END]:
                return
            if record and record[-1].endswith(_END):
                raise csv.Error("a quotation mark is never closed")
            if any(cells := [cell.strip().strip("\ufeff\u200b\x1a") for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise MidialignError(f"{path}, row {line}: {error}") from error


def _first_records(records: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Where a header may be. Under the wrong delimiter a sound file may not parse, which is no error."""
    try:
        yield from islice(records, _TITLE_ROWS)
    except MidialignError:
        return


def _filled(table: Table, header: list[str], records: Iterable[tuple[int, list[str]]]) -> Table:
    for line, cells in records:
        row = Row(table, line, cells)
        if any(cells[len(header) :]):
            raise row.error(
                f"it has more cells than the header; put a value with {table.delimiter!r} in quotes"
            )
        if cells != header:  # as where two files were joined
            table.rows.append(row)
    return table


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a CSV, or a TSV by its name. Text that would run as a formula gets an apostrophe in front."""
    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, "excel-tab" if Path(path).suffix.lower() == ".tsv" else "excel")
        writer.writerows([map(_inert, columns)] if columns else [])
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    cell = os.fspath(cell) if isinstance(cell, os.PathLike) else cell
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
