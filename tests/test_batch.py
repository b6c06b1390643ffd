import csv
import errno
import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from chores import cluster, wait_until, work_here
from click.testing import CliRunner
from music import RATE, passage, perform, song, sound, write_audio, write_midi

import midialign
from midialign import MidialignError, align_batch
from midialign._storage.folders import claimed
from midialign.batch.pairs import Pair, read_pairs
from midialign.batch.summary import write_summary
from midialign.cli.group import commands

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 10 * RATE)


def rows_of(folder):
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def figures_of(folder):
    """The rows and the bytes of the MIDI files, without what names the folder."""
    return [
        {**row, "output": row["output"] and Path(row["output"]).read_bytes(), "result": None}
        for row in rows_of(folder)
    ]


def times_of(folder):
    return {path.name: path.stat().st_mtime_ns for path in (folder / "pairs").glob("[!.]*")}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Songs 0 to 2, each as N/take.wav and N/take.mid."""
    folder = tmp_path_factory.mktemp("takes")
    for seed in range(3):
        (folder / str(seed)).mkdir()
        write_midi(folder / f"{seed}/take.mid", song(seed, 8))
        write_audio(folder / f"{seed}/take.wav", sound(perform(song(seed, 8), passage(0, 16, 1, 1.1))[0]))
    return folder


@pytest.fixture
def takes(made, tmp_path):
    return shutil.copytree(made, tmp_path / "takes")


@pytest.fixture
def here(monkeypatch):
    work_here(monkeypatch)


def test_a_typed_table_gives_a_row_a_pair_and_bad_pairs_stop_nothing(takes, tmp_path, here):
    write_audio(takes / "2/take.wav", NOISE)
    (takes / "pins.csv").write_text("bar;audio_s\n3;5,4\n")
    (takes / "back.csv").write_text("bar,audio_s\n3,5\n4,4\n")
    lines = [
        "My takes",
        "MIDI;Audio;Anchors;Who",
        "0\\take.mid;0\\take.wav;;é",
        ";;",
        "1/take.mid;1/take.wav;pins.csv",
    ]
    lines += ["0/take.mid;2/take.wav", "0/take.mid;none.wav", ";0/take.wav", "1/take.mid;1/take.wav;back.csv"]
    (takes / "pairs.csv").write_text("\r\n".join([*lines, lines[2]]), encoding="utf-8-sig")
    out = tmp_path / "out"
    done = CliRunner().invoke(
        commands, ["batch", str(takes / "pairs.csv"), "-o", str(out), "--notes", "--workers", "1"]
    )
    assert done.exit_code == 0 and "7 pair(s): 3 match, 0 unsure, 1 no-match, 3 error" in done.stdout
    rows = rows_of(out)
    assert [row["verdict"] for row in rows] == ["match", "match", "no-match", "", "", "", "match"]
    for row, cause in zip(rows[3:6], ["does not exist", "row 8: midi is empty", "go backwards"], strict=True):
        assert cause in row["error"]
    assert rows[0] == rows[6] and rows[0]["Who"] == "é" and rows[0]["output"] != rows[1]["output"]
    for row, seed in zip(rows, (0, 1), strict=False):
        starts = midialign.read_midi(row["output"]).notes["start"]
        assert starts == pytest.approx(1 + 1.1 * song(seed, 8)[:, 0], abs=0.05)
        assert Path(row["notes"]).exists()
    assert rows[2]["output"] == "" and midialign.load_result(rows[2]["result"]).verdict == "no-match"


def test_a_second_run_redoes_only_what_changed(takes, here):
    out = takes / "out"  # inside the folder of pairs, whose outputs must not become pairs

    def redone(**options):
        before = times_of(out)
        batch = align_batch(takes, out, workers=1, extras=["wav"], **options)
        changed = {name.partition(".")[0] for name, time in times_of(out).items() if before.get(name) != time}
        assert batch.counts.total() == 3 and batch.kept == 3 - len(changed)
        return [number for number, row in enumerate(rows_of(out)) if row["pair"] in changed]

    assert redone() == [0, 1, 2]
    assert redone() == []
    Path(rows_of(out)[0]["output"]).unlink()
    stale = Path(rows_of(out)[2]["output"])
    write_audio(takes / "2/take.wav", NOISE)
    assert redone() == [0, 2]
    assert rows_of(out)[2]["verdict"] == "no-match" and not stale.exists()
    assert redone(keep_key=True) == [0, 1, 2]


def test_a_full_disk_stops_the_batch_and_the_next_run_finishes_it(takes, tmp_path, here, monkeypatch):
    write, writes = Path.write_bytes, []

    def filling(path, data):
        writes.append(path)
        write(path, data if len(writes) < 4 else data[:10])
        if len(writes) >= 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(MidialignError, match=r"No space left .* Make room"):
        patch.setattr(Path, "write_bytes", filling)
        align_batch(takes, tmp_path / "out", workers=1)
    assert [path.suffix for path in (tmp_path / "out/pairs").iterdir()].count(".mid") == 1
    batch = align_batch(takes, tmp_path / "out", workers=1)
    assert (batch.kept, batch.counts["match"]) == (1, 3)


def test_files_of_an_unfinished_run_do_not_pass_for_the_earlier_ones(takes, tmp_path, here):
    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    pairs = [(takes / "0/take.wav", takes / "0/take.mid")]
    align_batch(pairs, tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        align_batch(pairs, tmp_path / "out", transposition=2, force=True, progress=stop)
    assert align_batch(pairs, tmp_path / "out").kept == 0


def test_a_killed_batch_is_finished_by_running_it_again(takes, tmp_path):
    for copy in range(3, 9):
        shutil.copytree(takes / "0", takes / str(copy))
    out, journal = tmp_path / "out", tmp_path / "out/batch.jsonl"
    program = "from midialign.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", program, "batch", takes, "-o", out, "--workers", "1"]
    ) as batch:
        wait_until(lambda: journal.exists() and journal.read_text().count("\n") >= 2)
        batch.kill()
    finished = [json.loads(line)["pair"] for line in journal.read_text().splitlines()]
    before = {name: time for name, time in times_of(out).items() if name.partition(".")[0] in finished}
    (out / "pairs/.partial-0.mid").write_text("half")
    assert align_batch(takes, out, workers=1).kept == len(finished) < 9
    assert before.items() <= times_of(out).items() and len(list((out / "pairs").iterdir())) == 18
    assert [row["verdict"] for row in rows_of(out)] == ["match"] * 9


def test_a_cluster_that_loses_a_worker_gives_the_same_matches_and_batch(takes, tmp_path):
    midialign.build_catalog(takes, tmp_path / "catalog", workers=1)
    found = list(
        midialign.match_many(tmp_path / "catalog", takes, output=tmp_path / "found.jsonl", workers=1)
    )
    align_batch(tmp_path / "found.jsonl", tmp_path / "local", workers=1)
    assert [Path(row["midi"]) for row in rows_of(tmp_path / "local")] == sorted(takes.glob("*/*.mid"))
    with cluster(tmp_path) as (address, processes):
        assert list(midialign.match_many(tmp_path / "catalog", takes, scheduler=address)) == found

        def kill(done, total):
            if done == 1:
                processes[1].kill()

        align_batch(takes, tmp_path / "far", scheduler=address, progress=kill)
    assert figures_of(tmp_path / "far") == figures_of(tmp_path / "local")


def test_a_folder_pairs_by_name_and_says_what_it_cannot_pair(tmp_path):
    names = "a/x.wav a/X.MID b/x.mp3 audio/bach/1.flac midi/bach/1.mid midi/liszt/1.kar"
    names += " y.wav p/y.mid q/y.mid ._z.wav"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {pair.audio: pair.fault or pair.midi for pair in read_pairs(tmp_path)}
    assert json.loads(json.dumps(found).replace(f"{tmp_path}/", "")) == {
        "a/x.wav": "a/X.MID",
        "b/x.mp3": "b/x.mp3 has no MIDI file of its name",
        "audio/bach/1.flac": "midi/bach/1.mid",
        "y.wav": "y.wav could go with p/y.mid or q/y.mid",
    }


def test_only_best_hits_that_match_become_pairs(tmp_path):
    verdicts = {"a": ["match", "match"], "b": ["unsure", "match"], "c": []}
    lines = [
        {"format": "midialign match", "version": 1, "audio": f"/{name}.wav"}
        | {"matches": [{"midi": f"/{n}.mid", "verdict": verdict} for n, verdict in enumerate(hits)]}
        for name, hits in verdicts.items()
    ]
    (tmp_path / "found").write_text("\n".join(map(json.dumps, lines)))
    assert read_pairs(tmp_path / "found") == [Pair("/a.wav", "/0.mid")]
    (tmp_path / "found").write_text(json.dumps(lines[0] | {"version": 2}))
    with pytest.raises(MidialignError, match="version 2"):
        read_pairs(tmp_path / "found")


def test_bad_options_and_other_peoples_files_are_refused_at_once(takes, tmp_path):
    (takes / "results.csv").write_text("audio,midi\n0/take.wav,0/take.mid\n")
    for pairs, folder, options, message in [
        (takes / "results.csv", takes, {}, "is an input"),
        (takes, takes, {}, "is not a batch's"),
        (takes, takes / "results.csv", {}, "it is a file"),
        (takes, tmp_path / "out", {"settings": "none.json"}, "none.json does not exist"),
        (takes, tmp_path / "out", {"extras": ["video"]}, "not an extra output"),
        (takes / "0/take.wav", tmp_path / "out", {}, "is not a table"),
        (["take.wav"], tmp_path / "out", {}, "must be two paths"),
    ]:
        with pytest.raises(MidialignError, match=message):
            align_batch(pairs, folder, **options)
    with claimed(tmp_path / "busy"), pytest.raises(MidialignError, match="in use by another run"):
        align_batch(takes, tmp_path / "busy")


def test_the_summary_lists_the_200_most_doubtful_and_keeps_names_as_text(tmp_path):
    name = '"><img src=x>$total.wav'
    common = {"midi": "m.mid", "verdict": "unsure", "audio_coverage": 1, "midi_coverage": 1}
    rows = [{"audio": f"{n}{name}", "confidence": n / 300, **common} for n in range(300, 0, -1)]
    counts = write_summary(tmp_path / "page.html", [*rows, {"audio": name, "midi": "", "error": name}])
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert counts == {"unsure": 300, "error": 1} and "img" not in tags
    assert [text.strip() for text in texts if name in text] == [f"{n}{name}" for n in range(1, 201)] + [
        name
    ] * 2


def holds(folder, content):
    return any(path.read_bytes() == content for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("change", ["another output", "another option", "a touched input", "a wrong input"])
def test_edits_and_requested_files_survive_any_later_run(takes, tmp_path, here, change):
    out, pairs = tmp_path / "out", [(takes / "0/take.wav", takes / "0/take.mid")]
    align_batch(pairs, out, extras=["notes"])
    (row,) = rows_of(out)
    edited = [Path(row["output"]), out / "results.csv"]
    for path in edited:
        path.write_bytes(path.read_bytes() + b"checked by ear")
    precious = [path.read_bytes() for path in [*edited, Path(row["notes"])]]
    if change == "a touched input":
        os.utime(pairs[0][0], (1e9, 1e9))
    if change == "a wrong input":
        write_audio(pairs[0][0], NOISE)
    options = {"another output": {"extras": ["bars"]}, "another option": {"jumps": False}}.get(change, {})
    assert align_batch(pairs, out, **options).set_aside == (1 if change == "another output" else 3)
    assert all(holds(out, content) for content in precious)
    assert align_batch(pairs, out, **options).set_aside == 0


@pytest.mark.parametrize("moved", ["both", "the batch", "the inputs"])
def test_a_moved_batch_keeps_its_pairs(takes, tmp_path, here, moved):
    out, elsewhere = tmp_path / "out", tmp_path / "else/where"
    elsewhere.mkdir(parents=True)
    align_batch(takes, out)
    names = [row["pair"] for row in rows_of(out)]
    takes = takes if moved == "the batch" else takes.rename(elsewhere / "takes")
    out = out if moved == "the inputs" else out.rename(elsewhere / "out")
    assert align_batch(takes, out).kept == 3
    assert [row["pair"] for row in rows_of(out)] == names


def test_a_tables_own_columns_come_through(takes, tmp_path, here):
    table = "ID,audio,midi,Verdict,Who\n007,0/take.wav,0/take.mid,good,pianiste âgée\n008,no.wav,0/take.mid"
    (takes / "pairs.csv").write_text(table, encoding="cp1252")
    align_batch(takes / "pairs.csv", tmp_path / "out")
    found = [
        [row[name] for name in ("ID", "verdict", "input_Verdict", "Who")] for row in rows_of(tmp_path / "out")
    ]
    assert found == [["007", "match", "good", "pianiste âgée"], ["008", "", "", ""]]
