"""The report as a file. test_report_page.py tries it in a browser."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from results import performed, result_of, segment
from retimed import compose, meta, scale

from midialign.report import spectrogram

SILENCE = np.zeros(8000), 8000


def written(result, path):
    result.write_report(path)
    page = path.read_text(encoding="utf-8")
    return page, json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_the_page_stands_alone_and_names_no_folder(tmp_path):
    result = replace(performed(tmp_path), damage=(f"{tmp_path / 'song.mid'}: track 2 is cut short",))
    page, data = written(result, tmp_path / "report.html")
    assert "bars 1\N{EN DASH}2 (played twice)" in page
    assert "song.mid: track 2 is cut short" in page
    assert tmp_path.name not in page
    assert not re.search(r"https?://(?!www.w3.org/2000/svg)", page)
    assert data["notes"]["start"] == pytest.approx(result.notes["start"], abs=1e-4)
    assert len(page) < 200_000 + 8e6 * result.audio_duration / 240


@pytest.mark.parametrize("kind", ["lyrics", "text"])
def test_lyrics_move_with_the_music_also_in_a_karaoke_file(tmp_path, kind):
    words = [
        meta(0, "text", text="@TTitle"),
        *(meta(480 * beat, kind, text=f"/la{beat} ") for beat in range(8)),
    ]
    result = result_of(compose(words, scale(8)), segment(0, 1, 0), segment(0, 1, 2), recording=SILENCE)
    lyrics = written(result, tmp_path / "report.html")[1]["lyrics"]
    assert lyrics == {"start": [0, 0.5, 2, 2.5], "text": ["la0", "la1", "la0", "la1"]}


@pytest.mark.parametrize("pitch", [40, 69, 95])
def test_the_spectrogram_shows_a_tone_at_its_pitch_and_from_its_start(pitch):
    times = np.arange(4 * spectrogram.RATE) / spectrogram.RATE
    tone = np.sin(2 * np.pi * 440 * 2 ** ((pitch + 0.3 - 69) / 12) * times) * (times >= 2)
    image = spectrogram.picture(tone, 1, 2, range(30, 100), cents=30, power=0.25).astype(float)
    rows, columns = image.shape
    assert 99.5 - 70 * np.average(np.arange(rows) + 0.5, weights=image[:, -10]) / rows == pytest.approx(
        pitch, abs=0.1
    )
    assert 1 + 2 * np.argmax(image.max(axis=0) > 100) / columns == pytest.approx(2, abs=0.025)


def test_the_command_is_quoted_for_every_shell(tmp_path):
    def commands(name):
        result = result_of(replace(compose(scale(8)), name=name), segment(0, 4, 0), recording=SILENCE)
        found = written(result, tmp_path / "report.html")[1]["mending"]["commands"]
        return {
            shell: command.partition("recording ")[2].partition(" --")[0] for shell, command in found.items()
        }

    assert commands("Tom's (live) & more.mid") == {"": '"Tom\'s (live) & more.mid"'}
    assert commands("it's $5 %OFF%.mid") == {
        "macOS and Linux": "'it'\"'\"'s $5 %OFF%.mid'",
        "PowerShell": "'it''s $5 %OFF%.mid'",
        "Command Prompt": '"it\'s $5 "^%"OFF"^%".mid"',
    }
