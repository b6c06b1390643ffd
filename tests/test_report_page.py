"""The report in a real browser."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import music
import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from results import performed, result_of, segment
from retimed import compose, meta, scale

import midialign
from midialign.cli.group import commands

pytestmark = pytest.mark.browser

KEYS_WIDTH, FIRST_VIEW_SECONDS = 44, 16

# Records what the page asks the browser to play: when each sound is first heard, and where its level is set.
EAVESDROPPER = """
window.heard = [];
const { start } = AudioBufferSourceNode.prototype, { connect } = AudioNode.prototype;
AudioNode.prototype.connect = function (to) { this.to = to; return connect.call(this, to); };
AudioBufferSourceNode.prototype.start = function (when, offset = 0, length = this.buffer.duration) {
  const samples = this.buffer.getChannelData(0).subarray(offset * this.buffer.sampleRate);
  const onset = when + samples.findIndex((each) => Math.abs(each) > 0.05) / this.buffer.sampleRate;
  heard.push({ when, length, onset, level: this.to.gain });
  start.call(this, when, offset, length);
};
"""


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if the page logs anything or asks for another file."""
    context, trouble = (
        browser.new_context(offline=True, has_touch=True, viewport={"width": 1280, "height": 900}),
        [],
    )

    def open_page(path):
        page = context.new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request",
            lambda asked: asked.url.startswith(("data:", "blob:", path.as_uri())) or trouble.append(asked),
        )
        page.add_init_script(EAVESDROPPER)
        page.goto(path.as_uri())
        expect(page.locator("#place")).not_to_be_empty()
        return page

    yield open_page
    context.close()
    assert not trouble


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    performed(folder).write_report(folder / "report.html")
    return folder / "report.html"


def position(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    minutes, seconds = page.inner_text("#clock").split(":")
    return 60 * int(minutes) + float(seconds)


def on_roll(page, share, y=200):
    """The point that lies a share of the way across the piano roll."""
    box = page.locator("#roll").bounding_box()
    return box["x"] + KEYS_WIDTH + share * (box["width"] - KEYS_WIDTH), box["y"] + y


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return position(page)


def heard(page, count):
    for _ in range(100):
        sounds = page.evaluate("heard.map((each) => ({ ...each, level: each.level.value }))")
        if len(sounds) >= count:
            return sounds
        page.wait_for_timeout(100)
    raise AssertionError("nothing was played")


def test_recording_midi_and_clicks_sound_together_and_obey_the_controls(visit, report):
    page = visit(report)
    page.click("#play")
    sounds = heard(page, 3)[:3]
    onsets = [each["onset"] - sounds[0]["when"] for each in sounds]
    # The clicks keep the beat for a bar before the music.
    assert onsets == pytest.approx([3, 3, 0.5], abs=0.006)
    expect(page.locator("#clock")).not_to_have_text("0:00.00")
    for keys, audible in [("1", [True, False, False]), ("3c", [False, True, True])]:
        press(page, *keys)
        page.wait_for_timeout(400)
        assert [each["level"] > 0.1 for each in heard(page, 3)[:3]] == audible
    paused = press(page, "Space")
    page.wait_for_timeout(200)
    assert position(page) == paused > 0.5


def test_playing_goes_on_into_the_next_chunk_turns_the_page_and_stops_at_the_end(visit, report):
    page = visit(report)
    assert press(page, *["ArrowRight"] * 7) == 18
    press(page, "Space")
    expect(page.locator("#place")).to_contain_text("Bar 8")
    first, second = [each for each in heard(page, 4) if each["length"] > 1][::2]
    assert second["when"] == pytest.approx(first["when"] + first["length"], abs=1e-6)
    expect(page.locator("#play")).to_have_attribute("aria-label", "Play", timeout=10_000)
    page.mouse.click(*on_roll(page, 0.99))
    assert position(page) > 23


def test_seeking_and_zooming(visit, report):
    page = visit(report)
    page.mouse.click(*on_roll(page, 0.25))
    assert position(page) == pytest.approx(4, abs=0.03)
    assert page.inner_text("#place") == "Bar 1, beat 2"
    press(page, "+")
    page.mouse.click(*on_roll(page, 0.75))
    assert position(page) == pytest.approx(4 + FIRST_VIEW_SECONDS / 1.6 / 2, abs=0.04)
    assert [press(page, key) for key in ("ArrowRight", "Shift+ArrowLeft", "d", "0")] == [10.5, 10.49, 8, 0]
    page.click("#overview")
    assert position(page) == pytest.approx(12, abs=0.2)
    page.click("[data-kind=Doubtful] button")
    assert position(page) == 8


def test_the_roll_is_drawn_in_light_and_in_dark(visit, report):
    page = visit(report)
    brightness = """() => {
      const canvas = document.querySelector("#roll canvas");
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      return data.reduce((sum, each, at) => sum + (at % 4 ? 0 : each), 0) / (data.length / 4);
    }"""
    found = []
    for button in ("#sound", "#theme", "#sound"):
        page.click(button)
        page.wait_for_timeout(300)
        found.append(page.evaluate(brightness))
    assert found[0] > 180
    assert found[1] + 1 < found[2] < 80


def test_two_bars_cannot_be_pinned_to_one_moment(visit, report):
    page = visit(report)
    press(page, "ArrowRight", "ArrowRight", "p")
    page.fill("#pin-bar", "5")
    press(page, "Enter")
    expect(page.locator("#pin-trouble")).to_contain_text("Bar 5 is pinned to the same moment as Bar 2")
    expect(page.locator("#save")).to_be_disabled()
    page.click("[aria-label='Remove the pin of Bar 5']")
    expect(page.locator("#save")).to_be_enabled()


def test_each_playing_of_a_bar_has_its_own_pin(visit, report):
    page = visit(report)
    press(
        page,
        "ArrowRight",
        "ArrowRight",
        "p",
        "ArrowRight",
        "p",
        *["ArrowRight"] * 3,
        "p",
        "Shift+ArrowRight",
        "p",
    )
    pins = ["Bar 2 at 0:05.50", "Bar 3 at 0:08.00", "Bar 2 at 0:15.51 (goes back)"]
    expect(page.locator("#pins button:first-child")).to_have_text(pins)
    expect(page.locator("#save")).to_be_enabled()


def run_shown_command(page, downloads=1):
    saved = []
    page.on("download", lambda download: saved.append(download))
    page.click("#save")
    while len(saved) < downloads:
        page.wait_for_timeout(50)
    for each in saved:
        assert not Path(each.suggested_filename).exists(), "a browser would save it under another name"
        each.save_as(each.suggested_filename)
    done = CliRunner().invoke(commands, [*shlex.split(page.inner_text("#commands code"))[1:], "--json"])
    return json.loads(done.stdout)


def test_the_shown_command_keeps_the_options_and_works_after_a_second_save(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = music.song(bars=8)
    music.write_audio("take.wav", music.sound(music.perform(notes, music.passage(0, 16, 1))[0], 2))
    Path("scores").mkdir()
    midi = music.write_midi(Path("scores/song.mid"), notes)
    Path("s.json").write_text('{"jump_price": 9}')
    options = "--keep-key --no-jumps --tracks 2,3 --settings s.json"
    CliRunner().invoke(commands, f"align take.wav {midi} {options} --report r.html".split())
    page = visit(tmp_path / "r.html")
    press(page, "ArrowRight", "ArrowRight", "p")
    assert page.inner_text("#inputs") == "take.wav, song.mid"
    midi.rename("song.mid")
    for _ in range(2):
        press(page, "ArrowRight", "p")
        assert "--keep-key --no-jumps" in page.inner_text(
            "#commands"
        ) and '--tracks "2,3"' in page.inner_text("#commands")
        written = midialign.read_midi(run_shown_command(page, downloads=2)["output"])
        assert (
            written.notes["pitch"][written.notes["channel"] == 0].tolist()
            == notes[notes[:, 4] == 0, 2].tolist()
        )


def test_a_pin_that_cannot_be_is_named_by_its_bar_and_time(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = music.song(bars=8)
    music.write_audio("take.wav", music.sound(notes))
    midialign.align("take.wav", music.write_midi("song.mid", notes), max_shift=0.1).write_report("r.html")
    page = visit(tmp_path / "r.html")
    page.fill("#pin-bar", "5")
    press(page, "Enter")
    with page.expect_download() as saved:
        page.click("#save")
    saved.value.save_as(saved.value.suggested_filename)
    done = CliRunner().invoke(commands, shlex.split(page.inner_text("#commands code"))[1:])
    assert "the anchor of bar 5 at 0:00.00" in done.stderr


def shown_span(page):
    """The seconds at the roll's two ends, found by clicking there."""
    return [page.mouse.click(*on_roll(page, share)) or position(page) for share in (0.01, 0.99)]


def test_the_roll_goes_on_following_after_a_zoom_with_the_wheel(visit, report):
    page = visit(report)
    page.click("#play")
    page.mouse.move(*on_roll(page, 0.9))
    page.keyboard.down("Control")
    for _ in range(9):
        page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page.locator("#place")).to_contain_text("Bar 1, beat 2", timeout=20_000)
    paused = press(page, "Space")
    start, stop = shown_span(page)
    assert start - 0.1 < paused < stop + 0.1 < start + 2


def test_a_pinch_zooms(visit, report):
    page = visit(report)
    session, (x, y) = page.context.new_cdp_session(page), on_roll(page, 0.5)
    for kind, reach in [("touchStart", 50), ("touchMove", 100), ("touchMove", 200), ("touchEnd", 0)]:
        fingers = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        position(page)
    start, stop = shown_span(page)
    assert stop - start == pytest.approx(FIRST_VIEW_SECONDS / 4, rel=0.05)
    assert (start + stop) / 2 == pytest.approx(FIRST_VIEW_SECONDS / 2, abs=1)


def test_a_dragged_bar_is_saved_and_the_shown_command_realigns(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = music.song(bars=8)
    played, _ = music.perform(notes, music.passage(0, 16, 1))
    music.write_audio("my take.wav", music.sound(played))
    score = midialign.read_midi(music.write_midi("song.mid", notes))
    result_of(score, segment(0, 16, 2), recording="my take.wav").write_report("wrong.html")

    page = visit(tmp_path / "wrong.html")
    for step, seconds in [(page.mouse.down, 6.1), (page.mouse.up, 5.1)]:
        page.mouse.move(*on_roll(page, seconds / FIRST_VIEW_SECONDS, y=14), steps=3)
        step()
    said = run_shown_command(page)
    assert said["verdict"] == "match"
    assert midialign.read_midi(said["output"]).notes["start"] == pytest.approx(
        np.sort(played[:, 0]), abs=0.05
    )
    expect(visit((tmp_path / said["output"]).with_suffix(".html")).locator("#pins")).to_contain_text(
        re.compile(r"Bar 3 at 0:0(5\.0|4\.9)")
    )


def test_names_and_lyrics_stay_text(visit, tmp_path):
    text = "</script><!--<img src=x onerror=console.log(1)> $data"
    score = compose([meta(0, "track_name", name=text), meta(0, "lyrics", text=text), *scale(8)])
    name = "<img src=x> $chunks & co.wav"
    recording = music.write_audio(tmp_path / name, np.zeros(music.RATE))
    result = result_of(
        replace(score, name="<i>.mid"), segment(0, 4, 0), recording=recording, absent_parts=(0,)
    )
    result.write_report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.inner_text("h1") == name
    assert page.inner_text("[data-kind='Not heard'] dd") == text
    assert text in page.text_content("#parts")
    assert not page.locator("img, i").count()


def test_a_pair_that_does_not_match_can_be_heard_and_pinned(visit, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 40000), 8000
    result_of(compose(scale(8)), verdict="no-match", recording=noise).write_report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.inner_text(".verdict strong") == "No match"
    press(page, "ArrowRight", "d", "p", "-", "Space")
    assert heard(page, 2)
    expect(page.locator("#pins")).to_contain_text("Bar 1 at 0:02.00")
