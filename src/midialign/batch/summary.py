"""The page that sums up a batch: how its confidence is spread, and which pairs to look at first."""

import heapq
from collections import Counter
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from midialign._storage.files import write_bytes
from midialign._storage.journal import Record
from midialign.batch.folder import PAIRS

_LISTED, _BINS = 200, 20
_VERDICTS = ("match", "unsure", "no-match")
_HEARING = (
    "To hear them in that order, run <code>midialign rate --worst-first .</code> in this folder."
    " Running the batch again with <code>--report</code> adds a page for each."
)
_LINKS = {"report": "report", "listen": "listen", "output": "MIDI", "result": "JSON"}


def write_summary(path: Path, rows: Iterable[Record]) -> Counter[str]:
    """Save the page. Returns the count of each verdict, and of "error"."""
    counts, bins = Counter[str](), Counter[tuple[int, str]]()
    errors: list[Record] = []

    def aligned() -> Iterable[Record]:
        for row in rows:
            counts[row.get("verdict", "error")] += 1
            if "verdict" in row:
                bins[min(int(row["confidence"] * _BINS), _BINS - 1), row["verdict"]] += 1
                yield row
            elif len(errors) < _LISTED:
                errors.append(row)

    doubtful = heapq.nsmallest(_LISTED, aligned(), key=lambda row: row["confidence"])
    page = Template((files("midialign.batch") / "summary.html").read_text(encoding="utf-8")).substitute(
        name=escape(path.parent.name),
        total=f"{counts.total():,}",
        counts="".join(
            f'<li class="{name}"><b>{counts[name]:,}</b> {name}' for name in (*_VERDICTS, "error")
        ),
        histogram=_histogram(bins),
        doubtful_count=len(doubtful),
        doubtful="\n".join(map(_doubtful_row, doubtful)),
        errors_hidden="" if errors else "hidden",
        errors_note=f"The first {_LISTED}; results.csv has them all." if counts["error"] > _LISTED else "",
        errors="\n".join(f'<tr>{_names(row)}<td class="cause">{escape(row["error"])}' for row in errors),
        hearing="" if any("report" in row or "listen" in row for row in doubtful) else _HEARING,
    )
    write_bytes(path, page.encode(errors="replace"))
    return counts


def _histogram(bins: Counter[tuple[int, str]]) -> str:
    totals = [sum(bins[at, verdict] for verdict in _VERDICTS) for at in range(_BINS)]
    columns = []
    for at, total in enumerate(totals):
        parts = "".join(
            f'<i class="{verdict}" style="height:{88 * bins[at, verdict] / max(totals):.2f}%"></i>'
            for verdict in _VERDICTS
            if bins[at, verdict]
        )
        span = f"{at / _BINS:.2f} to {(at + 1) / _BINS:.2f}"
        columns.append(f'<div title="{span}: {total:,}">{f"{total:,}" if total else ""}{parts}</div>')
    return "".join(columns)


def _names(row: Record) -> str:
    return "".join(
        f'<td title="{escape(row[side])}">{escape(Path(row[side]).name)}'
        f"<small>{escape(Path(row[side]).parent.name)}</small>"
        for side in ("audio", "midi")
    )


def _doubtful_row(row: Record) -> str:
    links = " ".join(
        f'<a href="{PAIRS}/{quote(row[kind].name)}">{text}</a>'
        for kind, text in _LINKS.items()
        if kind in row
    )
    figures = f"{row['confidence']:.2f}", f"{row['audio_coverage']:.0%}", f"{row['midi_coverage']:.0%}"
    cells = "".join(
        f'<td class="number" data-label="{label}">{figure}'
        for label, figure in zip(("Confidence", "Recording", "MIDI"), figures, strict=True)
    )
    verdict = escape(row["verdict"])
    return f'<tr>{_names(row)}<td class="verdict {verdict}">{verdict}{cells}<td class="links">{links}'
