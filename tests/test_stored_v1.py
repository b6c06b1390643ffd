"""What version 0.1.0 stored opens whole. It wrote stored_v1 in /music, from the takes made here."""

import csv
import shutil
from pathlib import Path

import music
import pytest
from chores import work_here

import midialign
from midialign import lab
from midialign.rating.study import study_ratings


@pytest.fixture
def stored(tmp_path, monkeypatch):
    work_here(monkeypatch)
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("stored_v1"), tmp_path / "music"))
    for name, seed in ((0, 0), (1, 5)):
        played, _ = music.perform(music.song(seed, 6), music.passage(0, 12, 1, 1.1))
        music.write_audio(f"in/{name}.wav", music.sound(played, 2))


def test_a_result(stored):
    result, notes = midialign.load_result("result.json"), music.song(0, 6)
    assert (result.verdict, result.transposition, result.version) == ("match", 2, "0.1.0")
    assert result.notes["start"] == pytest.approx(1 + 1.1 * notes[:, 0], abs=0.02)
    assert sorted(result.notes["pitch"]) == sorted(notes[:, 2] + 2 * (notes[:, 4] != music.DRUMS))
    result.write_report("report.html")
    result.save("again.json")
    assert midialign.load_result("again.json").summary() == result.summary()


def test_a_moved_and_rated_batch_keeps_its_names_files_and_ratings(stored):
    def names():
        return [row["pair"] for row in csv.DictReader(Path("batch/results.csv").read_text().splitlines())]

    before, files = (
        (names(), study_ratings("batch")),
        [path.read_bytes() for path in Path().glob("batch/pairs/*")],
    )
    midialign.align_batch("in", "batch")
    assert (names(), study_ratings("batch").histogram) == (before[0], before[1].histogram)
    assert set(files) <= {path.read_bytes() for path in Path().glob("batch/*/*")}


def test_a_catalog_and_what_was_found_in_it(stored):
    assert midialign.build_catalog("in", "catalog").songs == 2
    (found,) = midialign.match_many("catalog", ["in/0.wav"], output="found.jsonl")
    assert found["matches"][0]["midi"].endswith("0.mid")
    assert len(Path("found.jsonl").read_text().splitlines()) == 2


def test_a_data_set_and_a_study(stored):
    summary = lab.evaluate("dataset", settings="study").summary()
    assert (summary["pairs"], summary["failed"]) == (2, 0) and summary["within_50_ms"] > 0.7
    assert len(lab.open_study("study").summary()["best"]) == 2
