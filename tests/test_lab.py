import csv
import json
import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import music
import numpy as np
import pytest
from click.testing import CliRunner

from midialign import MidialignError, jobs, lab
from midialign.alignment import default
from midialign.alignment.paper import Spectra
from midialign.alignment.settings_file import read_settings
from midialign.cli.group import commands


@pytest.fixture(scope="module", autouse=True)
def one_worker():
    """Every command here shares one real worker, since starting one takes longer than its work."""
    with jobs.pool(workers=1) as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "pool", lambda workers, scheduler: nullcontext(pool))
        yield


@pytest.fixture(scope="module")
def midi(tmp_path_factory):
    folder = tmp_path_factory.mktemp("midi")
    (folder / "more").mkdir()
    for seed, name in enumerate(
        ["a.mid", "b.MID", "=c.mid", "more/a.mid", "more/é $x$.kar", "f.mid", "g.mid"]
    ):
        music.write_midi(folder / name, music.song(seed, bars=12))
    (folder / "broken.mid").write_text("not MIDI")
    (folder / "notes.txt").write_text("not even named MIDI")
    return folder


GENTLE = lab.Corruption(warp_std=0.5, crop_start=0.5, change_programs=1)


@pytest.fixture(scope="module")
def dataset(midi, tmp_path_factory):
    return lab.build_dataset(midi, tmp_path_factory.mktemp("gentle"), GENTLE)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Three real cases in which the music starts at 2 s, and one without a truth."""
    root = tmp_path_factory.mktemp("cases")
    for seed in range(4):
        (folder := root / "piano" / f"={seed}").mkdir(parents=True)
        notes = music.song(seed, bars=6)
        played, written = music.perform(notes, music.passage(0, 12, 2))
        music.write_midi(folder / "score.mid", notes)
        music.write_audio(folder / "audio.wav", music.sound(played))
        if seed:
            np.savetxt(
                folder / "truth.csv",
                np.c_[written, played[:, 0]],
                delimiter=",",
                header="midi_s,audio_s",
                comments="",
            )
    return root


def run(*arguments):
    return CliRunner().invoke(commands, [str(each) for each in arguments], catch_exceptions=False)


def test_a_data_set_lists_what_it_passed_over_and_stores_the_spectra_of_its_sound(dataset):
    assert len(dataset.pairs) == 7 and len(dataset.skipped) == 1 and "broken.mid" in dataset.skipped[0]
    pair = dataset.pairs[0]
    fresh = Spectra.of(pair.recording(), pair.score(), beats=False)
    np.testing.assert_allclose(pair.spectra().audio, fresh.audio, atol=1e-5)
    assert pair.recording(8000).duration == pytest.approx(pair.recording().duration, abs=0.001)


def test_an_interrupted_data_set_resumes_to_the_same_pairs(midi, dataset, tmp_path):
    folder = Path(shutil.copytree(dataset.folder, tmp_path / "copy"))
    lost, kept = (folder / "pairs" / pair.name / "truth.json" for pair in dataset.pairs[:2])
    before, written = lost.read_bytes(), kept.stat().st_mtime_ns
    lost.unlink()
    (folder / "contents.json").unlink()
    with pytest.raises(MidialignError, match="unfinished"):
        lab.open_dataset(folder)
    assert len(lab.build_dataset(midi, folder, GENTLE).pairs) == 7
    assert lost.read_bytes() == before and kept.stat().st_mtime_ns == written


def test_a_data_set_among_its_sources_is_extended_without_feeding_on_itself(midi, tmp_path):
    folder = Path(shutil.copytree(midi, tmp_path / "midi"))
    few = lab.build_dataset(folder, folder / "set", count=3)
    every = lab.build_dataset(folder, folder / "set")
    assert len(few.pairs) == 3 and every.pairs[:3] == few.pairs and len(every.pairs) == 7


def test_folders_that_hold_something_else_are_refused(midi, dataset, tmp_path):
    with pytest.raises(MidialignError, match="differs in corruption and seed"):
        lab.build_dataset(midi, dataset.folder, "hard", seed=1)
    with pytest.raises(MidialignError, match="is not empty"):
        lab.build_dataset(midi, midi)
    with pytest.raises(MidialignError, match="holds no MIDI files"):
        lab.build_dataset(tmp_path, tmp_path / "out")
    with pytest.raises(MidialignError, match="is not a data set"):
        lab.evaluate(midi)
    with pytest.raises(MidialignError, match="is not a study"):
        lab.study_confidence(dataset.folder, dataset)
    (tmp_path / "dataset.json").write_text('{"format": "midialign data set", "version": 2}')
    with pytest.raises(MidialignError, match="version 2"):
        lab.open_dataset(tmp_path)


def test_an_aligner_of_ones_own_is_measured_and_its_failure_costs_half_a_second(cases, tmp_path):
    def late(audio, midi):
        if midi.parent.name == "=3":
            raise ValueError("lost")
        return [([0, len(audio[0]) / audio[1]], [2.03, 2.03 + len(audio[0]) / audio[1]])]

    evaluation = lab.evaluate(cases, late)
    summary = evaluation.summary()
    assert (
        summary["mean_error_ms"] == summary["path_error_ms"] == pytest.approx((30 + 30 + 500) / 3, abs=0.01)
    )
    assert (summary["pairs"], summary["within_25_ms"], summary["within_50_ms"]) == (3, 0, 0.6667)
    assert summary["failures"] == [{"pair": str(cases / "piano/=3"), "error": "ValueError: lost"}]
    evaluation.write_csv(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open() as file:
        assert [row["mean_error_ms"] for row in csv.DictReader(file)] == ["30.0", "30.0", "500.0"]


def test_a_bad_truth_is_bad_input_and_is_never_replaced(cases, tmp_path):
    case = Path(shutil.copytree(cases / "piano/=1", tmp_path / "case"))
    (case / "truth.csv").write_text("midi_s,audio_s\n1,soon\n")
    refused = run("lab", "evaluate", case, "--method", "paper")
    assert refused.exit_code == 2 and "truth.csv, row 2" in refused.stderr
    assert "is an input" in run("lab", "evaluate", case, "--csv", case / "truth.csv").stderr


def test_the_default_method_is_tuned_on_both_kinds_of_pair_and_resumes(dataset, cases, tmp_path):
    pytest.importorskip("egobox")
    options = [
        "lab",
        "tune",
        dataset.folder,
        cases,
        "-o",
        tmp_path,
        "--pairs",
        3,
        "--random",
        3,
    ]
    first = json.loads(run(*options, "--guided", 0, "--json").stdout)
    written = (tmp_path / "trials/00002.json").stat().st_mtime_ns
    assert "4 trials on 3 pairs" in run(*options, "--guided", 1).stdout
    assert first["trials"] == 3 and (tmp_path / "trials/00002.json").stat().st_mtime_ns == written

    study = lab.open_study(tmp_path)
    assert [trial.origin for trial in study.trials.values()] == ["defaults", *["random"] * 3, "guided"]
    assert len({trial.error for trial in study.trials.values()}) == 5 and study.best()[0].error < 0.05
    assert read_settings(tmp_path, default.Settings) == study.best()[0].settings
    songs = {pair.name: pair.song() for each in (dataset, lab.open_dataset(cases)) for pair in each.pairs}
    held_out = json.loads((tmp_path / "study.json").read_text())["pairs"]["holdout"]
    assert len(held_out) == 2 and not {songs[name] for name, _, _ in held_out} & set(study.search_songs)
    assert "differs in seed" in run(*options, "--seed", 1).stderr
    assert "the eight scores are the paper's" in run("lab", "confidence", tmp_path, cases).stderr


def test_a_study_is_not_resumed_on_other_performances_of_its_songs(midi, dataset, tmp_path):
    pytest.importorskip("librosa")
    other = lab.build_dataset(midi, tmp_path / "other", "easy")
    lab.tune(dataset, tmp_path / "study", "paper", random=0, guided=0, pairs=1)
    with pytest.raises(MidialignError, match="differs in pairs"):
        lab.tune(other, tmp_path / "study", "paper", random=0, guided=0, pairs=1)


def test_hopeless_trials_stop_early_and_the_table_holds_only_complete_ones(dataset, tmp_path):
    pytest.importorskip("librosa")
    study = lab.tune(dataset, tmp_path, "paper", random=40, guided=0, holdout=0.1)
    summary = study.summary()
    assert summary["stopped_early"] > 5 and summary["alignments"] < 41 * 6
    assert len(summary["best"]) >= 20 and all(len(trial.errors) == 6 for trial in study.best())
    errors = [row["search_error_ms"] for row in summary["best"]]
    assert errors == sorted(errors) and errors[0] < 25 and summary["unseen_pairs"] == 1


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    pytest.importorskip("librosa")
    pytest.importorskip("egobox")
    page = (Path(__file__).parents[1] / "docs/lab.md").read_text(encoding="utf-8")
    tutorial = re.sub(r"(--count|--random|--guided) \d+", r"\1 4", page.split("\n## ")[1])
    monkeypatch.chdir(tmp_path)
    Path("midi").mkdir()
    for seed, name in enumerate(["song", "midi/a", "midi/b", "midi/c", "midi/$_$"]):
        music.write_midi(f"{name}.mid", music.song(seed, bars=40))
    printed, names = [], {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for words in map(str.split, code.splitlines()):
            done = run(*words[1:])
            assert done.exit_code == 0, done.output
            printed.append(done.stdout)
    paper_ms, stretch_ms = map(float, re.findall(r"[\d.]+", capsys.readouterr().out))
    assert paper_ms < 25 and stretch_ms > 200
    assert "8 cost with penalties / length / box mean" in printed[-2] and Path("tuned.mid").exists()
    assert {path.stem for path in Path("pictures").glob("*.png")} == {
        *("spectra", "warp", "offsets", "error", "scores", "confidence"),
        *("median-offsets", "median-error", "worst-offsets", "worst-error"),
    }
