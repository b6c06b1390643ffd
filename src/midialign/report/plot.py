"""A result as a matplotlib figure, and as a notebook shows it."""

import base64
import io
from html import escape

import numpy as np
from matplotlib.figure import Figure

from midialign.report import words
from midialign.timeline import summary
from midialign.timeline.alignment import Alignment

_PLAYED, _WRITTEN, _DOUBT = "#2563c9", "#8b919c", "#d9480f"
_INCHES = (8, 5.5)


def plot(result: Alignment) -> Figure:
    """A new pyplot figure, so that `plt.show()` shows it."""
    from matplotlib import pyplot

    return _drawn(result, pyplot.figure(figsize=_INCHES, layout="constrained"))


def notebook_html(result: Alignment) -> str:
    """The findings above the figure, which pyplot never hears of and so does not show again."""
    image = io.BytesIO()
    _drawn(result, Figure(figsize=_INCHES, layout="constrained")).savefig(image, format="png", dpi=100)
    rows = "".join(
        f'<tr><th style="text-align:left">{label}</th>'
        f'<td style="text-align:left">{escape(words.printable(text))}</td></tr>'
        for label, text in words.findings(result)
    )
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    table = f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'  # a $ in a name is no formula
    return f'{table}<img alt="The time map, tempo and confidence" src="{source}">'


def _drawn(result: Alignment, figure: Figure) -> Figure:
    time_map, tempo, confidence = figure.subplots(3, sharex=True, height_ratios=[2, 1, 1])
    for segment in result.segments:
        time_map.plot(segment.audio_times, segment.midi_times, color=_PLAYED)
    beats, played, written = summary.tempo_curve(result)
    jumps = np.flatnonzero(np.diff(beats["passage"])) + 1
    times = np.insert((beats["start"] + beats["end"]) / 2, jumps, np.nan)
    tempo.plot(times, np.insert(written, jumps, np.nan), color=_WRITTEN, linestyle="--", label="MIDI")
    tempo.plot(times, np.insert(played, jumps, np.nan), color=_PLAYED, label="recording")
    tempo.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.92))
    bars = result.bars[~np.isnan(result.bars["confidence"])]
    colours = np.where(bars["confidence"] < summary.DOUBTFUL, _DOUBT, _PLAYED).tolist()
    widths = bars["end"] - bars["start"]
    confidence.bar(bars["start"], bars["confidence"], widths, align="edge", color=colours or None, alpha=0.7)

    time_map.set_title(f"{result.verdict}, confidence {result.confidence:.2f}", loc="left")
    time_map.set(ylabel="MIDI time (s)", ylim=(0, 1.02 * max(result.score.duration, 0.1)))
    tempo.set(ylabel="Tempo (BPM)")
    confidence.set(
        ylabel="Confidence", ylim=(0, 1), xlabel="Recording time (s)", xlim=(0, result.audio_duration)
    )
    for axes in (time_map, tempo, confidence):
        axes.spines[["top", "right"]].set_visible(False)
    return figure
