import json
import shutil
import sqlite3

import numpy as np
import pytest
from chores import work_here
from click.testing import CliRunner
from music import DRUMS, RATE, passage, perform, song, sound, write_audio, write_midi

import midialign
from midialign import Catalog, MidialignError, build_catalog, match_many
from midialign.audio.decode import as_recording
from midialign.catalog import neighbours, screening, windows
from midialign.catalog.reduction import Reduction
from midialign.catalog.store import open_store
from midialign.cli.group import commands
from midialign.features import activations
from midialign.features.grid import PITCHES

BARS = 24


def clip(seed, start=12, pace=1.0, transposition=0):
    played, _ = perform(song(seed, BARS), passage(start, start + 20, 0, pace, sway=0.02))
    return sound(played, transposition), RATE


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """A library of twelve songs, its catalog, and clips of songs 3 and 7 and of one that it lacks."""
    folder = tmp_path_factory.mktemp("shelf")
    for name in ("midi/a", "midi/b", "clips"):
        (folder / name).mkdir(parents=True)
    for seed in range(12):
        write_midi(folder / "midi" / "ab"[seed % 2] / f"{seed}.mid", song(seed, BARS))
    for seed in (3, 7, 99):
        write_audio(folder / "clips" / f"{seed}.wav", clip(seed)[0])
    build_catalog(folder / "midi", folder / "catalog", workers=1)
    return folder


@pytest.fixture
def copy(shelf, tmp_path, monkeypatch):
    work_here(monkeypatch)
    shutil.copytree(shelf, tmp_path, dirs_exist_ok=True)
    with open_store(tmp_path / "catalog") as store:
        store.move_root(tmp_path / "midi")
        store.commit()
    return tmp_path


@pytest.mark.parametrize(("seed", "pace", "key"), [(1, 1.0, 0), (4, 1 / 0.7, -5), (8, 1 / 1.4, 4)])
def test_a_clip_is_found_in_any_key_and_tempo(shelf, seed, pace, key):
    best, *others = Catalog(shelf / "catalog").match(clip(seed, 16, pace, key))
    assert (best.midi.name, best.verdict, best.transposition) == (f"{seed}.mid", "match", key)
    assert best.position == pytest.approx(16, abs=0.6)
    assert len(others) == 2 and all(hit.verdict != "match" for hit in others)


def test_a_whole_song_is_found_and_its_hit_can_be_written(shelf, tmp_path):
    (best,) = Catalog(shelf / "catalog").match((sound(song(5, BARS)), RATE), top=1)
    best.result.write_midi(tmp_path / "out.mid")
    assert best.midi.name == "5.mid"
    assert len(midialign.read_midi(tmp_path / "out.mid").notes) == len(song(5, BARS))


def test_what_is_not_there_gets_no_match(shelf):
    catalog, noise = Catalog(shelf / "catalog"), np.random.default_rng(0).standard_normal(10 * RATE)
    for audio in (shelf / "clips/99.wav", (noise, RATE), (0 * noise, RATE)):
        assert "match" not in [hit.verdict for hit in catalog.match(audio)]


def test_a_catalog_of_one_song_tells_it_from_another(shelf, tmp_path, monkeypatch):
    work_here(monkeypatch)
    write_midi(tmp_path / "3.mid", song(3, BARS))
    build_catalog(tmp_path, tmp_path / "catalog")
    catalog = Catalog(tmp_path / "catalog")
    verdicts = [[hit.verdict for hit in catalog.match(shelf / f"clips/{n}.wav")] for n in (3, 7)]
    assert verdicts[0] == ["match"] != verdicts[1]


def test_the_compressed_index_proposes_the_right_song_key_and_speed(tmp_path, monkeypatch):
    monkeypatch.setattr(neighbours, "_FEWEST_TO_COMPRESS", 200)
    reductions = [
        Reduction.of(midialign.read_midi(write_midi(tmp_path / "song.mid", song(seed, BARS))))
        for seed in range(40)
    ]
    index = neighbours.trained_index(reductions, len(reductions))
    neighbours.add_songs(index, enumerate(reductions))
    heard = activations.analyse(as_recording(clip(21, pace=1.25, transposition=-3), activations.RATE))
    best = next(neighbours.propose(index, windows.recording_windows(heard)))
    assert index.nlist > 1 and (best.song, best.transposition) == (21, -3)
    assert best.speed == pytest.approx(0.8, rel=0.05)


def test_an_update_takes_in_changes_and_lists_what_it_cannot_read(copy):
    midi = copy / "midi"
    write_midi(midi / "NEW", song(99, BARS))
    write_midi(midi / "a/0.mid", song(50, BARS + 1))
    (midi / "b/3.mid").unlink()
    (midi / "bad.MID").write_text("not music")
    (midi / "readme.txt").write_text("not music")
    write_midi(midi / "drums.mid", song()[song()[:, 4] == DRUMS])
    (midi / "loop").symlink_to(midi)
    done = run("index", midi, "-o", copy / "catalog", "--workers", 1)
    assert "13 song(s): 2 added, 1 changed, 1 removed; 1 file(s) left out" in done.stdout
    assert "bad.MID is not a MIDI file" in done.stdout
    catalog = Catalog(copy / "catalog")
    assert [catalog.match(clip(seed))[0].midi.name for seed in (99, 50)] == ["NEW", "0.mid"]
    assert "match" not in [hit.verdict for hit in catalog.match(clip(3))]


def test_a_file_that_breaks_the_reader_does_not_take_its_group_with_it(copy, monkeypatch):
    def reader(path):
        return 1 / 0 if path.endswith("/4.mid") else midialign.read_midi(path)

    monkeypatch.setattr("midialign.catalog.reduction.read_midi", reader)
    update = build_catalog(copy / "midi", copy / "other")
    assert (update.songs, list(update.unreadable)) == (11, [copy / "midi/a/4.mid"])


def test_a_stopped_index_is_refused_until_it_is_finished(copy, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    write_midi(copy / "midi/99.mid", song(99, BARS))
    with monkeypatch.context() as patch:
        patch.setattr("midialign.catalog.build.add_songs", stop)
        with pytest.raises(KeyboardInterrupt):
            build_catalog(copy / "midi", copy / "catalog")
    with pytest.raises(MidialignError, match="not finished"):
        Catalog(copy / "catalog")
    assert build_catalog(copy / "midi", copy / "catalog").added == 0
    assert Catalog(copy / "catalog").match(copy / "clips/99.wav")[0].midi.name == "99.mid"


def test_a_damaged_index_and_a_moved_library_are_mended_without_reading_again(copy):
    index = copy / "catalog/windows.faiss"
    index.write_bytes(index.read_bytes()[:2000])
    with pytest.raises(MidialignError, match="damaged"):
        Catalog(copy / "catalog")
    (copy / "midi").rename(copy / "moved")
    with pytest.raises(MidialignError, match="no longer in"):
        Catalog(copy / "catalog")
    update = build_catalog(copy / "moved", copy / "catalog")
    assert (update.songs, update.added, update.changed) == (12, 0, 0)
    assert Catalog(copy / "catalog").match(copy / "clips/3.wav")[0].midi == copy / "moved/b/3.mid"


@pytest.mark.parametrize("drive", ["midi", "midi/b"])
@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_missing_drive_is_an_error_and_costs_nothing(copy, drive, method):
    search = ("match", copy / "catalog", copy / "clips/3.wav", "-o", copy / "found.jsonl", "--method", method)
    (copy / drive).rename(copy / "away")
    (copy / drive).mkdir()
    assert run(*search).exit_code == 2
    assert "Is a drive missing?" in run("index", copy / "midi", "-o", copy / "catalog").stderr
    (copy / drive).rmdir()
    (copy / "away").rename(copy / drive)
    assert run(*search).exit_code == 0
    found = (copy / "found.jsonl").read_text()
    assert json.loads(found)["matches"][0]["midi"].endswith("3.mid")
    (copy / "clips").rename(copy / "away")
    assert run(*search).exit_code == 2 and (copy / "found.jsonl").read_text() == found


def test_titles_that_start_with_a_dot_are_indexed_but_not_a_systems_files(copy):
    for name in (".45 Band/Song.mid", "...And Then.mid", "._0.mid", ".Trash-1000/old.mid"):
        (copy / "midi" / name).parent.mkdir(exist_ok=True)
        write_midi(copy / "midi" / name, song(len(name), 4))
    assert build_catalog(copy / "midi", copy / "catalog").added == 2


def test_a_hit_reports_damage(copy):
    (midi := copy / "midi/b/3.mid").write_bytes(midi.read_bytes()[:-30])
    assert "is cut short" in Catalog(copy / "catalog").match(copy / "clips/3.wav")[0].result.damage[0]


def test_wrong_folders_and_newer_catalogs_are_refused(copy):
    for midi, catalog, message in [
        ("clips", "new", "holds no MIDI files"),
        ("midi", "clips", "holds other files"),
        ("midi", "clips/3.wav", "it is a file"),
        ("midi/a", "catalog", "is the catalog of"),
        ("none", "new", "does not exist"),
    ]:
        with pytest.raises(MidialignError, match=message):
            build_catalog(copy / midi, copy / catalog)
    with pytest.raises(MidialignError, match="is not a catalog"):
        Catalog(copy / "midi")
    database = sqlite3.connect(copy / "catalog/songs.sqlite")
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(MidialignError, match="version 2"):
        Catalog(copy / "catalog")


def test_the_command_prints_a_line_for_each_recording_in_order(shelf, tmp_path, monkeypatch):
    work_here(monkeypatch)
    (tmp_path / "list.txt").write_text(f"# takes\r\n{shelf}/clips/7.wav\r\n\r\nmissing.wav\r\n")
    done = run("match", shelf / "catalog", tmp_path / "list.txt", shelf / "clips", "--json", "--workers", 1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["audio"].rpartition("/")[2] for line in lines] == ["7.wav", "missing.wav", "3.wav", "99.wav"]
    assert [line["matches"][0]["midi"] for line in lines[::2]] == [f"{shelf}/midi/b/{n}.mid" for n in (7, 3)]
    assert "missing.wav does not exist" in lines[1]["error"] and done.exit_code == 0


def test_the_exit_status_tells_a_find_from_none_and_from_bad_input(shelf):
    found, absent, bad = (run("match", shelf / "catalog", shelf / f"clips/{n}.wav") for n in (3, 99, 0))
    assert (found.exit_code, absent.exit_code, bad.exit_code) == (0, 3, 2)
    assert "3.mid  from 0:12" in found.stdout


def test_an_output_resumes_after_a_cut_line_and_notices_changes(copy):
    out, clips, searched = copy / "found.jsonl", copy / "clips", []

    def report(done, total):
        searched.extend([total] * (done == 0))

    def search():
        return list(match_many(copy / "catalog", [clips], output=out, workers=1, progress=report))

    first = search()
    whole = out.read_bytes()
    out.write_bytes(whole[: whole.index(b"\n") + 40])
    assert search() == first and out.read_bytes() == whole and searched == [3, 2]
    shutil.copy(clips / "3.wav", clips / "99.wav")
    assert search()[2]["matches"] == first[0]["matches"] and searched == [3, 2]
    assert len(out.read_text().splitlines()) == 3


def test_an_output_that_is_another_file_is_left_alone(copy):
    (copy / "notes.txt").write_text("my notes")
    for name in ("notes.txt", "clips/3.wav"):
        before = (copy / name).read_bytes()
        done = run("match", copy / "catalog", copy / "clips/3.wav", "-o", copy / name)
        assert done.exit_code == 2 and (copy / name).read_bytes() == before


def test_the_papers_method_ranks_every_song_by_its_score(copy):
    shutil.rmtree(copy / "midi/a")
    for seed in (5, 9, 11):
        (copy / f"midi/b/{seed}.mid").unlink()
    build_catalog(copy / "midi", copy / "catalog")
    audio = copy / "clips/7.wav"
    hits = Catalog(copy / "catalog").match(audio, method="paper", top=5)
    assert len(hits) == 3 and hits[0].midi.name == "7.mid"
    assert [hit.score for hit in hits] == pytest.approx(sorted(hit.result.paper_score for hit in hits))
    (found,) = match_many(copy / "catalog", audio, method="paper", top=5, workers=1)
    # Another process may round the last printed digit the other way.
    assert found["matches"] == [pytest.approx(hit.summary(), abs=2e-4) for hit in hits]


def random_reduction(rng, count=200):
    starts = np.sort(rng.integers(0, 400, count)).astype(np.int32)
    return Reduction(starts, *(rng.integers(1, top, count).astype(np.uint8) for top in (40, PITCHES + 2)))


def test_a_sketch_survives_storage():
    reduction = random_reduction(np.random.default_rng(0))
    reduction.starts[-1] = 300_000
    again = Reduction.from_bytes(reduction.to_bytes())
    assert all(np.array_equal(values, vars(again)[name]) for name, values in vars(reduction).items())


@pytest.mark.parametrize("seed", range(3))
def test_the_window_kernels_equal_their_plain_twins(seed):
    rng = np.random.default_rng(seed)
    reduction = random_reduction(rng)
    tones, onsets = np.zeros((2, 440, PITCHES + 2))
    for start, length, note_bin in zip(
        reduction.starts, reduction.lengths.astype(int), reduction.bins, strict=True
    ):
        tones[start : start + length, note_bin] = 1
        onsets[start, note_bin] += 1
    roll, pulses = np.zeros((110, PITCHES), np.float32), np.zeros((440, 3), np.float32)
    windows._draw(reduction.starts, reduction.lengths, reduction.bins, roll, pulses)
    np.testing.assert_allclose(
        roll, (tones / 4 + onsets)[:, :PITCHES].reshape(110, 4, -1).sum(axis=1), atol=1e-4
    )
    np.testing.assert_array_equal(pulses, np.c_[onsets[:, :PITCHES].sum(axis=1), onsets[:, PITCHES:]])
    chroma = roll.reshape(110, 6, 12).sum(axis=1)

    centres, speeds = rng.uniform(0, 110, 8), rng.uniform(0.7, 1.4, 8)
    places = centres[:, None] + np.arange(-30, 30) / speeds[:, None]
    plain = np.stack([np.interp(places, np.arange(110), note_bin, 0, 0) for note_bin in chroma.T], axis=-1)
    np.testing.assert_allclose(windows._resampled(chroma, centres, speeds, 60), plain, atol=1e-4)

    vectors, keys, kept = rng.standard_normal((80, 3), np.float32), rng.integers(0, 2, 80), []
    for n in range(80):
        if not any(keys[k] == keys[n] and vectors[k] @ vectors[n] > 0.9 for k in kept if k >= n - 20):
            kept.append(n)
    assert np.flatnonzero(windows._distinct(vectors, keys, 0.9, 20)).tolist() == kept


@pytest.mark.parametrize("seed", range(3))
def test_the_screen_kernels_equal_their_plain_twins(seed):
    rng = np.random.default_rng(seed)
    steps, rows, lengths = np.sort(rng.integers(0, 30, 50)), rng.integers(0, 5, 50), rng.integers(1, 4, 50)
    onsets, tones = rng.standard_normal((2, 5, 25), np.float32)
    gains, plain = np.empty((30, 25), np.float32), np.zeros((30, 25))
    for step, row, length in zip(steps, rows, lengths, strict=True):
        plain[step] += onsets[row] + [tones[row, at : at + length].sum() / length**0.5 for at in range(25)]
    held = np.cumsum(np.pad(tones, ((0, 0), (1, 4))), axis=1)
    power = screening._fill_gains(steps, rows, lengths, onsets, held, gains)
    np.testing.assert_allclose(gains, plain, atol=1e-4)
    np.testing.assert_allclose(power, np.square(plain).mean(axis=1), atol=1e-4)

    weights, totals = rng.random(30, np.float32), np.zeros((32, 27))
    for i, j in np.ndindex(30, 25):
        before = max(totals[i + 1, j + 1], totals[i + 1, j] - 0.5, totals[i, j + 1] - 0.5)
        totals[i + 2, j + 2] = max(before + weights[i] * plain[i, j], 0)
    assert screening._best_run(gains, weights, np.float32(0.5)) == pytest.approx(totals.max(), abs=1e-3)


def test_a_file_of_drums_alone_is_found(copy):
    beats = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        times = np.flatnonzero(np.tile(rng.random(32) < 0.45, 10) ^ (rng.random(320) < 0.08)) * (
            0.12 + 0.01 * seed
        )
        beats.append(
            np.c_[
                times, times + 0.1, rng.choice([36, 38], len(times)), np.full((len(times), 2), [100, DRUMS])
            ]
        )
        write_midi(copy / f"midi/beat{seed}.mid", beats[-1])
    build_catalog(copy / "midi", copy / "catalog", workers=1)
    best = Catalog(copy / "catalog").match((sound(perform(beats[2], passage(8, 33, 0))[0]), RATE))[0]
    assert best.midi.name == "beat2.mid" and best.verdict != "no-match"
