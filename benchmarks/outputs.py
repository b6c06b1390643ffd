"""Time every output for a four-minute song of 20,000 notes, and the report's frames in Chromium.

python benchmarks/outputs.py [MINUTES]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import midialign
from midialign.audio.encode import write_audio
from midialign.audio.synth import synthesize

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import music
from results import result_of, segment

NOTES_A_MINUTE = 5000
OUTPUTS = {
    "write_midi": "out.mid",
    "write_notes": "notes.csv",
    "save": "result.json",
    "write_recording": "decoded.wav",
    "write_listen": "listen.wav",
    "write_report": "report.html",
}
# The milliseconds between frames, with a sideways scroll before each if the roll is to be drawn anew.
FRAMES = """async (scrolling) => {
  const times = [];
  for (let frame = 0; frame < 120; frame++) {
    const deltaX = frame % 2 ? 9 : -9;
    if (scrolling) document.getElementById("roll").dispatchEvent(new WheelEvent("wheel", { deltaX }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def dense_song(folder, minutes):
    layers = [music.song(seed, bars=round(30 * minutes)) for seed in range(12)]
    notes = np.vstack(layers)[: round(NOTES_A_MINUTE * minutes)]
    score = midialign.read_midi(music.write_midi(folder / "song.mid", notes))
    samples = synthesize(score, 44100)
    write_audio(folder / "take.mp3", np.stack([samples, samples]), 44100)
    return result_of(score, segment(0, 60 * minutes, 0), recording=folder / "take.mp3")


def time_page(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1360, "height": 900}, offline=True)
        page.goto(path.as_uri())
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable")

        def thread_seconds():
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        page.keyboard.press("Space")
        for view, zooms in [("16 s", 0), ("zoomed out", 8)]:
            for _ in range(zooms):
                page.keyboard.press("-")
            page.wait_for_timeout(1000)
            for action, scrolling in [("playing", False), ("scrolling", True)]:
                before, gaps = thread_seconds(), page.evaluate(FRAMES, scrolling)
                cpu = 1000 * (thread_seconds() - before) / len(gaps)
                print(f"{view}, {action}: {1000 / np.mean(gaps):.0f} frames a second, CPU {cpu:.1f} ms each")


def main(minutes=4):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        result = dense_song(folder, float(minutes))
        result.write_midi(folder / "warm.mid")
        print(f"{len(result.notes):,} notes, {result.audio_duration:.0f} s")
        for method, file in OUTPUTS.items():
            wall, cpu = time.perf_counter(), time.process_time()
            getattr(result, method)(folder / file)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(
                f"{file:12} {wall:5.2f} s, CPU {cpu:5.2f} s, {(folder / file).stat().st_size / 1e6:5.1f} MB"
            )
        time_page(folder / "report.html")


if __name__ == "__main__":
    main(*sys.argv[1:])
