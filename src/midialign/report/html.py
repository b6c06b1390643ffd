"""The report: one HTML file that holds its own sound, pictures, style and scripts."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from midialign._storage.files import PathLike
from midialign.audio.decode import from_array
from midialign.audio.encode import bare_mp3
from midialign.export.sound import click, sides
from midialign.report import spectrogram, words
from midialign.report.mending import mending
from midialign.report.page_data import page_data, shown_pitches
from midialign.report.pages import html_text, in_base64, write_page
from midialign.report.sheet import engraved
from midialign.timeline.alignment import Alignment

_SCRIPTS = (
    "basics.js",
    "common.js",
    "stretch.js",
    "player.js",
    "spectrogram.js",
    "roll.js",
    "charts.js",
    "pins.js",
    "sheet.js",
    "practice.js",
    "main.js",
)
_RATE = 24000
_BIT_RATES = 48_000, 64_000  # of the MIDI and of the recording
_LONG_SECONDS = 600  # a longer recording gets half the bits
# Sound and pictures come in chunks, so that a browser decodes only what is near the playhead.
_CHUNK_SECONDS, _OVERLAP_SECONDS = 20, 0.25
_THREADS = 2  # each holds a chunk's spectra, so more would cost memory
_HEADLINE = ("Key", "Tuning", "Tempo", "Coverage")
_TITLES = {"match": "Match", "unsure": "Unsure", "no-match": "No match"}


def write_report(
    result: Alignment,
    performance: Callable[[], np.ndarray | None],
    path: PathLike,
    *,
    keep_key: bool = False,
    grid: bool | None = None,
    soundfont: PathLike | None = None,
) -> None:
    """Save the page. It names files without their folders, since it is made to be mailed.

    `performance` gives the PERFORMED rows. It and the engraving run beside the making of the sound.
    """
    with ThreadPoolExecutor(_THREADS) as threads:
        judged, sheet = threads.submit(performance), threads.submit(engraved, result.score)
        if result.audio_duration > _LONG_SECONDS:  # both at once would take too much memory
            judged.result()
        chunks = list(_chunks(result, sides(result, _RATE, soundfont=soundfont), threads))
    rows = judged.result()
    data = page_data(result, rows) | {
        "mending": mending(result, keep_key=keep_key, grid=grid),
        "sound": _sound_data(),
    }
    fields = _text_fields(result, rows) | {"sheet": sheet.result()}
    write_page(path, "report.html", fields, data, ("report.css", "sheet.css"), _SCRIPTS, chunks)


def _text_fields(result: Alignment, rows: np.ndarray | None) -> dict[str, str]:
    """The words at the top, as HTML, which also show where scripts do not run."""
    lines = words.findings(replace(result, damage=tuple(map(_without_folder, result.damage))))
    lines += [] if rows is None else words.slips(rows)
    headline = [(label, *text.partition(", ")[::2]) for label, text in lines if label in _HEADLINE]
    return {
        "audio": html_text(result.audio_name),
        "midi": html_text(Path(result.score.name).name),
        "verdict": result.verdict,
        "verdict_title": _TITLES[result.verdict],
        "meaning": _sentence(words.meaning(result)),
        "confidence": f"{result.confidence:.2f}",
        "confidence_text": _sentence(words.confidence_meaning(result)),
        "headline": "".join(
            f"<div><dt>{label}</dt><dd><b>{html_text(main[:1].upper() + main[1:])}</b>"
            f"{html_text(rest)}</dd></div>"
            for label, main, rest in headline
        ),
        "findings": "".join(
            f'<div data-kind="{label}"><dt>{label}</dt><dd>{html_text(_with_dashes(label, text))}</dd></div>'
            for label, text in lines
            if label not in (*_HEADLINE, "Verdict", "Confidence")
        ),
    }


def _with_dashes(label: str, text: str) -> str:
    """Ranges get the dash that not every terminal has. Lines that quote names stay as they are."""
    return text if label in words.NAMING else text.replace("-", "\N{EN DASH}")


def _without_folder(fault: str) -> str:
    path, colon, cause = fault.rpartition(": ")
    return f"{Path(path).name}{colon}{cause}"


def _sentence(text: str) -> str:
    return text and f"{html_text(text[0].upper() + text[1:])}."


def _sound_data() -> dict[str, object]:
    """What the player needs beside the chunks. The probe shows how late a browser decodes an MP3."""
    probe = np.zeros(_RATE // 2, np.float32)
    probe[round(_OVERLAP_SECONDS * _RATE)] = 0.9
    return {
        "rate": _RATE,
        "chunkSeconds": _CHUNK_SECONDS,
        "probe": in_base64(bare_mp3(probe, _RATE, max(_BIT_RATES))),
        "clicks": [click(_RATE, downbeat=each).astype(float).round(3).tolist() for each in (False, True)],
    }


def _chunks(result: Alignment, sound: np.ndarray, threads: ThreadPoolExecutor) -> Iterator[str]:
    """An element for each chunk, holding its MIDI sound, its recorded sound and its spectrogram."""
    size, overlap = _CHUNK_SECONDS * _RATE, round(_OVERLAP_SECONDS * _RATE)
    bit_rates = [each // 2 if result.audio_duration > _LONG_SECONDS else each for each in _BIT_RATES]
    samples, pitches = from_array(sound[1], _RATE, spectrogram.RATE).samples, shown_pitches(result)
    power = float(samples @ samples) / len(samples)

    def element(start: int) -> str:
        chunk = sound[:, max(start - overlap, 0) : start + size + overlap]
        chunk = chunk if start else np.pad(chunk, [(0, 0), (overlap, 0)])
        midi, recording = (bare_mp3(side, _RATE, bits) for side, bits in zip(chunk, bit_rates, strict=True))
        cents = float(result.cents_at(np.array(start / _RATE + _CHUNK_SECONDS / 2)))
        image = spectrogram.picture(samples, start / _RATE, _CHUNK_SECONDS, pitches, cents=cents, power=power)
        parts = " ".join(map(in_base64, [midi, recording, spectrogram.jpeg(image)]))
        return f'<script type="text/plain" class="chunk">{parts}</script>\n'

    return threads.map(element, range(0, sound.shape[1], size))
