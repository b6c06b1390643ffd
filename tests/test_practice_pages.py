"""The engraved score, the loop and the slower speed; and the page that switches between recordings."""

import music
import numpy as np
import pytest
from scores import BACKWARD, duet, musicxml, rows_of, words

import midialign

pytestmark = pytest.mark.browser
# Keeps each buffer that is played, so that a test can look at the sound.
SPY = """const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...rest) {
  (window.played ??= []).push(this.buffer);
  start.apply(this, rest);
};"""


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def seconds(page):
    minutes, rest = page.inner_text("#clock").split(":")
    return 60 * int(minutes) + float(rest)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Bars 1-24 twice, then 25-28. The first playing lacks a note of bar 3."""
    folder, (tune, bass) = tmp_path_factory.mktemp("sheet"), duet(0, 28)
    tune[0] += words("&lt;script&gt;window.ran = 1&lt;/script&gt;")
    tune[23], bass[23] = tune[23] + BACKWARD, bass[23] + BACKWARD
    (folder / "song.musicxml").write_text(musicxml(tune, bass))
    rows = rows_of(midialign.read_midi(folder / "song.musicxml"))
    music.write_audio(folder / "take.wav", music.sound(rows[rows[:, 0] != 5.5]))
    music.write_audio(
        folder / "slow.wav", music.sound(music.perform(rows, music.passage(0, 104, 1, 1.25))[0])
    )
    midialign.align(folder / "take.wav", folder / "song.musicxml").write_report(folder / "report.html")
    return folder


@pytest.mark.parametrize("width", [1280, 390])
def test_the_score_follows_turns_back_and_marks_a_missing_note(page, folder, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto((folder / "report.html").as_uri())
    bars = page.locator("#sheet .measure")
    expect(bars).to_have_count(28)
    assert (
        page.evaluate("window.ran") is None and page.evaluate("document.documentElement.scrollWidth") <= width
    )
    assert bars.nth(2).locator(".note.missing").count() == 1
    assert page.locator("#sheet").bounding_box()["y"] < page.locator("#roll").bounding_box()["y"]
    bars.nth(23).click()
    expect(page.locator("#play")).to_have_attribute("aria-label", "Pause")
    assert 45.9 < seconds(page) < 50
    expect(bars.first).to_be_in_viewport()
    page.keyboard.press(" ")
    assert 47.9 < seconds(page) < 60 and page.locator("#sheet .measure.now").count() == 1


def test_a_loop_goes_round_and_slow_sound_keeps_its_pitch(page, folder):
    page.add_init_script(SPY)
    page.goto((folder / "report.html").as_uri())
    page.fill("#loop-from", "2")
    page.click("#loop")
    expect(page.locator("#clock")).not_to_have_text("0:00.00")
    assert seconds(page) == pytest.approx(2, abs=0.03)
    spectra = []
    for speed in ("1", "0.5"):
        page.select_option("#speed", speed)
        page.evaluate("window.played = []")
        page.click("#play")
        while page.evaluate("played.filter((each) => each.duration > 5).length") < 4:  # it has gone round
            assert 1.9 < seconds(page) < 4.1
        page.click("#play")
        rate, samples = page.evaluate(
            "[played[0].sampleRate, [...played[0].getChannelData(0).slice(0, played[0].length / 8)]]"
        )
        spectra.append((len(samples) / rate, np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)))
    assert spectra[1] == pytest.approx((2 * spectra[0][0], spectra[0][1]), rel=0.01)


def test_switching_keeps_the_bar_and_the_playing(page, folder):
    midialign.compare(
        folder / "song.musicxml", [folder / "take.wav", folder / "slow.wav"], folder / "compared"
    )
    midialign.sync(folder / "take.wav", folder / "slow.wav").write_report(folder / "pair.html")
    for name in ("compared/index.html", "pair.html"):
        page.goto((folder / name).as_uri())
        page.locator("#charts svg").first.click(position={"x": 300, "y": 50})
        before, place = seconds(page), page.inner_text("#place")
        page.keyboard.press("2")
        assert before > 5 and seconds(page) == pytest.approx(1 + 1.25 * before, abs=0.05)
        assert page.inner_text("#place") == place
        page.keyboard.press(" ")
        expect(page.locator("#clock")).not_to_have_text(page.inner_text("#clock"))
