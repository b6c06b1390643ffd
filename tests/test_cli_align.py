"""`midialign align` and `midialign retime`, from files to files."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import music
import numpy as np
import pretty_midi
import pytest
from click.testing import CliRunner
from results import result_of, segment

import midialign
from midialign.cli.group import commands

NOTES = music.song(seed=3, bars=12)
NO_MEMORY = "there is not enough memory; close other programs, or use a shorter recording"
PLAYED, _ = music.perform(NOTES, music.passage(0, 24, 1.5, pace=1.1, sway=0.05))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    music.write_midi(folder / "song.mid", NOTES)
    music.write_audio(folder / "take.wav", music.sound(PLAYED, transposition=2))
    music.write_audio(folder / "silence.wav", np.zeros(5 * music.RATE))
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "here"))


def run(line):
    return CliRunner().invoke(commands, line.split(), catch_exceptions=False)


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def bass(path):
    notes = pretty_midi.PrettyMIDI(path).instruments[0].notes
    return np.array([(note.start, note.pitch) for note in notes]).T


def test_one_command_writes_the_midi_in_the_time_and_key_of_the_recording():
    done = run("align take.wav song.mid")
    assert done.exit_code == 0
    assert done.stdout.startswith("Verdict     match")
    assert "2 semitones above the MIDI; the notes were transposed" in done.stdout
    assert done.stdout.endswith("Wrote       take.aligned.mid\n")
    (starts, pitches), truth = bass("take.aligned.mid"), PLAYED[PLAYED[:, 4] == music.BASS]
    assert starts == pytest.approx(truth[:, 0], abs=0.05)
    assert pitches == pytest.approx(truth[:, 2] + 2)


def test_json_and_every_output():
    Path("out.mid").write_text("old")
    outputs = (
        "--save r.json --notes n.csv --beats b.txt --bars b.csv --wav t.wav --listen l.flac --report r.html"
    )
    done = run(f"align take.wav song.mid -o out.mid --json --keep-key --clicks {outputs}")
    said = json.loads(done.stdout)
    assert (said["verdict"], said["transposition"], said["output"]) == ("match", 2, "out.mid")
    assert min(said["confidence"], said["audio_coverage"], said["midi_coverage"]) > 0.5
    assert abs(said["tuning_cents"]) < 10
    assert said["segments"][-1]["audio_end"] > 26
    assert all(Path(name).stat().st_size > 50 for name in outputs.split()[1::2])
    assert bass("out.mid")[1] == pytest.approx(NOTES[NOTES[:, 4] == music.BASS, 2])


def test_a_saved_result_retimes_a_part():
    music.write_midi("bass.mid", NOTES[NOTES[:, 4] == music.BASS])
    run("align take.wav song.mid --save r.json")
    assert run("retime r.json bass.mid").exit_code == 0
    assert bass("bass.aligned.mid") == pytest.approx(bass("take.aligned.mid"), abs=0.002)
    before = contents()
    for rest in ("", "-o r.json", "-o bass.mid", "-o song.mid", "-o take.wav"):
        assert run(f"retime r.json bass.mid {rest}").exit_code == 2
    assert contents() == before


def test_the_steering_options_reach_the_aligner(monkeypatch):
    asked = {}

    def align(audio, midi, **options):
        asked.update(options)
        raise MemoryError

    monkeypatch.setattr("midialign.api.align", align)
    Path("a.csv").write_text("bar,audio_s\n3,6.0\n")
    constraints = "--anchors a.csv --max-shift 3 --transposition -2 --no-jumps --tracks 2,3 --tracks x"
    done = run(f"align take.wav song.mid {constraints}")
    assert (done.exit_code, done.stderr) == (2, f"Error: {NO_MEMORY}\n")
    wanted = {
        "anchors": [(4, 6)],
        "max_shift": 3,
        "transposition": -2,
        "jumps": False,
        "tracks": ["2", "3", "x"],
    }
    assert asked == wanted | {"method": "default", "settings": None, "soundfont": None}
    run("align take.wav song.mid")
    assert (asked["jumps"], asked["tracks"], asked["anchors"]) == (True, None, None)


@pytest.mark.parametrize("found", [(), (segment(0, 4, 0),)])
@pytest.mark.parametrize("force", ["", "--force"])
def test_no_match_writes_midi_only_by_force(monkeypatch, found, force):
    def align(audio, score, **options):
        return result_of(score, *found, verdict="no-match", recording=audio)

    monkeypatch.setattr("midialign.api.align", align)
    done = run(f"align silence.wav song.mid --json --notes n.csv --report r.html --listen l.wav {force}")
    written = bool(found and force)
    assert done.exit_code == 3
    assert json.loads(done.stdout)["output"] == ("silence.aligned.mid" if written else None)
    assert Path("silence.aligned.mid").exists() == Path("n.csv").exists() == written
    assert ("No MIDI file was written" in done.stderr) != written
    assert Path("r.html").exists()


def test_silence_is_no_match():
    done = run("align silence.wav song.mid")
    assert (done.exit_code, done.stdout.split()[1]) == (3, "no-match:")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("song.mid take.wav", "take.wav is audio, but it was given as the MIDI file. The order is"),
        ("take.wav back.csv", "back.csv is not a MIDI file"),
        ("no/take.wav song.mid", "no/take.wav does not exist"),
        (". song.mid", ". is a folder"),
        ("silence.wav song.mid", "silence.aligned.mid exists already. To replace it, name it with -o"),
        ("take.wav song.mid -o ./song.mid", "is an input"),
        ("take.wav song.mid --listen link.wav", "link.wav is an input"),
        ("take.wav song.mid --anchors back.csv --notes back.csv", "is an input"),
        ("take.wav song.mid --notes a.csv --beats a.csv", "--notes and --beats both name a.csv"),
        ("take.wav song.mid --report no/r.html", "its folder does not exist"),
        ("take.wav song.mid --report song.mid/r.html", "its folder does not exist"),
        ("take.wav song.mid -o .", ". is a folder"),
        ("take.wav song.mid --listen l.txt", "l.txt does not end in a sound format"),
        ("take.wav song.mid --clicks", "give --listen"),
        ("take.wav song.mid --listen l.wav --soundfont back.csv", "back.csv"),
        ("take.wav song.mid --anchors back.csv", "rows 2 and 3"),
        ("take.wav song.mid -o x.musicxml", "x.musicxml cannot be written as .musicxml"),
        ("take.wav song.mid --bars x.srt", "x.srt cannot be written as .srt"),
        ("take.wav song.mid --notes x.jams", "x.jams cannot be written as .jams"),
        (f"take.wav song.mid -o {'é' * 128}.mid", "File name too long"),
        (f"{'é' * 128}.wav song.mid", "File name too long"),
        ("take.wav song.mid --settings zero.json", "zero.json: coarse_frames must be a whole number from 1"),
        ("take.wav song.mid --anchors late.csv", "the anchor of bar 3 at 1:39.00 cannot be met"),
        ("take.wav song.mid --tracks Oboe", "no track 'Oboe'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(line, message):
    Path("back.csv").write_text("midi_s,audio_s\n2,8\n4,6\n")
    Path("late.csv").write_text("bar,audio_s\n3,99\n")
    Path("zero.json").write_text('{"coarse_frames": 0}')
    Path("silence.aligned.mid").write_text("someone's edits")
    Path("link.wav").hardlink_to("take.wav")
    before = contents()
    done = run(f"align {line}")
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("align --help", "numpy"),
        ("align take.wav song.mid", "scipy.signal scipy.fft matplotlib pretty_midi rich"),
    ],
)
def test_slow_imports_are_avoided(arguments, unwanted):
    code = "import sys, midialign.cli.group as c; c.commands(standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments.split()], capture_output=True, text=True, check=True
    )
    assert not set(unwanted.split()) & set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("option", ["-o", "--report", "--save"])
def test_another_recording_is_not_replaced_by_a_slip(option):
    Path("take2.mp3").write_bytes(b"sound")
    done = run(f"align take.wav song.mid {option} take2.mp3")
    assert (done.exit_code, Path("take2.mp3").read_bytes()) == (2, b"sound")
    assert "take2.mp3 is named like a recording" in done.stderr


def spawn(preamble, *arguments):
    program = f"{preamble}\nfrom midialign.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("module", ["click", "numba"])
def test_ctrl_c_while_the_program_loads_gives_one_line(module):
    press = f"event == 'import' and args[0] == {module!r} and signal.raise_signal(2)"
    done = spawn(
        f"import signal, sys; sys.addaudithook(lambda event, args: {press})", "align", "take.wav", "song.mid"
    )
    assert (done.returncode, done.stderr) == (130, "Stopped.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of a file")
@pytest.mark.parametrize("name", ["l.wav", "l.mp3"])
def test_a_disk_that_fills_while_sound_is_encoded_gives_one_line(name):
    assert run(f"align take.wav song.mid -o warm.mid --listen warm{name}").exit_code == 0
    before = contents()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"
    done = spawn(limit, "align", "take.wav", "song.mid", "--listen", name)
    assert (done.returncode, done.stderr) == (2, f"Error: {name} cannot be written: File too large\n")
    assert contents() == before


def test_a_saved_result_records_the_version_and_the_options():
    Path("s.json").write_text('{"jump_price": 9}')
    run("align take.wav song.mid --save r.json --no-jumps --tracks 2,3 --settings s.json")
    result = midialign.load_result("r.json")
    assert (result.version, result.options["settings"]["jump_price"]) == (version("midialign"), 9)
    assert (result.options["jumps"], result.options["tracks"]) == (False, [2, 3])


def test_an_input_is_known_after_a_change_of_directory(monkeypatch):
    result, before = midialign.align("take.wav", "song.mid"), Path("song.mid").read_bytes()
    monkeypatch.chdir("..")
    with pytest.raises(midialign.MidialignError, match="is an input"):
        result.write_midi("here/song.mid")
    assert Path("here/song.mid").read_bytes() == before
