"""MusicXML, MEI and kern: what is read, what is refused, and how repeats and bars are told."""

import json
import subprocess
import zipfile

import music
import numpy as np
import pytest
from click.testing import CliRunner
from results import result_of, segment
from scores import BACKWARD, FORWARD, duet, ending, musicxml, note, rows_of, words

import midialign
from midialign import MidialignError, read_midi
from midialign.alignment.anchors import read_anchors
from midialign.cli.group import commands
from midialign.midi.score import Score
from midialign.timeline.repeats import in_written_order

KERN = "**kern\n*M3/4\n*MM60\n4g\n=1\n4c\n4e\n4g\n=2\n2.cc\n==\n*-\n"
MEI = """<mei xmlns="http://www.music-encoding.org/ns/mei" meiversion="5.0"><music><body><mdiv><score>
<scoreDef meter.count="3" meter.unit="4" midi.bpm="60">
<staffGrp><staffDef n="1" lines="5" clef.shape="G" clef.line="2"/>
</staffGrp></scoreDef><section>{}</section></score></mdiv></body></music></mei>""".format(
    "".join(
        f'<measure n="{number}"><staff n="1"><layer n="1">'
        + "".join(f'<note pname="{name}" oct="{octave}" dur="4"/>' for name, octave in bar)
        + "</layer></staff></measure>"
        for number, bar in enumerate([["g4"], ["c4", "e4", "g4"], ["c5"]])
    )
)


def read(folder, text, name="score.musicxml"):
    (folder / name).write_text(text)
    return read_midi(folder / name)


def order_of(score):
    return score.beats.bar_labels[:-1].tolist()


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """A pickup, bars 1-6 twice with two verses and two endings, then bars 8-13 twice."""
    folder, (tune, bass) = tmp_path_factory.mktemp("song"), duet(0, 13, verses="ab")
    for part, pickup in ((tune, 67), (bass, None)):
        part[0], part[7] = FORWARD + part[0], FORWARD + part[7]
        part[5], part[6] = ending(1, part[5], repeats=True), ending(2, part[6], repeats=False)
        part[12] += BACKWARD
        part.insert(0, note(pickup))
    return read(folder, musicxml(tune, bass, first=0))


def played(score, *spans):
    """The sound of these stretches of a score, one after another and a little slower."""
    entries = 0.5 + 1.1 * np.cumsum([0, *(stop - start for start, stop in spans)])
    passages = [music.passage(*span, at, 1.1) for span, at in zip(spans, entries, strict=False)]
    return music.sound(music.perform(rows_of(score), *passages)[0]), music.RATE


@pytest.mark.parametrize(("name", "text"), [("a.krn", KERN), ("a.mei", MEI)])
def test_kern_and_mei_keep_their_pickup_and_tempo(tmp_path, name, text):
    score = read(tmp_path, text, name)
    assert score.notes[["start", "pitch"]].tolist() == [(2, 67), (3, 60), (4, 64), (5, 67), (6, 72)]
    assert [each.tolist() for each in score.beats.locate(score.notes["start"])] == [
        [0, 1, 1, 1, 2],
        [3, 1, 2, 3, 1],
    ]


def test_compressed_utf16_and_plain_xml_read_alike(tmp_path):
    text = musicxml(*duet(1, 2))
    with zipfile.ZipFile(tmp_path / "a.mxl", "w") as archive:
        archive.writestr("META-INF/container.xml", '<container><rootfile full-path="in/a.xml"/></container>')
        archive.writestr("in/a.xml", text.replace('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"))
    assert read_midi(tmp_path / "a.mxl").notes.tolist() == read(tmp_path, text, "a.xml").notes.tolist()


def test_ties_graces_ornaments_transposing_instruments_and_drums(tmp_path):
    tied = [f'<tie type="{kind}"/><notations><tied type="{kind}"/></notations>' for kind in ("start", "stop")]
    trill = "<notations><ornaments><trill-mark/></ornaments></notations>"
    clarinet = [
        note(62, 8) + note(64, 8, after=tied[0]),
        note(64, 8, after=tied[1]) + note(67, 8, after=trill),
    ]
    clarinet.append(note(71, 2, before='<grace slash="yes"/>') + note(69, 16))
    hit = "<note><unpitched><display-step>{}</display-step><display-octave>{}</display-octave></unpitched>"
    drums = [
        "".join(f"{hit.format(*each)}<duration>8</duration><type>half</type></note>" for each in ("F4", "C5"))
    ] * 3
    attributes = [
        "<transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose>",
        "<clef><sign>percussion</sign></clef>",
    ]
    score = read(tmp_path, musicxml(clarinet, drums, attributes=attributes))
    tune, kit = score.notes[~score.notes["drum"]], score.notes[score.notes["drum"]]
    assert tune["pitch"].tolist() == [60, 62, 65, 69, 67]
    assert tune["start"][[0, 1, 2, 4]].tolist() == [0, 1, 3, 4] and 3.9 < tune["start"][3] < 4
    assert tune["end"][1] == 3
    assert kit["pitch"].tolist() == [36, 38] * 3
    assert score.notes["pitch"][np.isin(score.note_ids, score.sheet.ornamented)].tolist() == [65]
    assert score.key_name(0) in (None, "B-flat major", "G minor")


def test_endings_and_repeats_are_written_out(song):
    assert order_of(song) == [0, *range(1, 7), *range(1, 6), *range(7, 14), *range(8, 14)]


@pytest.mark.parametrize(
    ("marks", "order"),
    [
        ({1: words("Fine"), 3: words("D.C. al Fine")}, [1, 2, 3, 4, 1, 2]),
        (
            {1: words("x").replace("<words>x</words>", "<segno/>"), 2: words("Fine"), 3: words("D.S.")},
            [1, 2, 3, 4, 2, 3],
        ),
        ({1: BACKWARD, 3: BACKWARD}, [1, 2, 1, 2, 3, 4, 3, 4]),
    ],
)
def test_jumps_that_are_only_printed_are_followed(tmp_path, marks, order):
    bars = [bar + marks.get(at, "") for at, bar in enumerate(duet(2, 4)[0])]
    assert order_of(read(tmp_path, musicxml(bars))) == order


def test_a_repeat_that_is_not_taken_is_told_in_the_scores_terms(song, tmp_path):
    times = song.beats.bar_times
    result = midialign.align(played(song, (times[0], times[19])), song)
    assert result.verdict == "match" and result.midi_coverage == 1
    assert result.bars["bar"].tolist() == order_of(song)[:19]
    assert "first repeat (bars 1-6) taken, second (bars 8-13) not" in str(result)
    assert "Order       bars 0-6, bars 1-5, bars 7-13" in str(result)
    assert not result.summary()["left_out"] and not result.alternatives
    result.save(tmp_path / "saved.json")
    assert str(midialign.load_result(tmp_path / "saved.json")) == str(result)


def test_a_jump_between_copies_moves_to_the_repeat_sign(song):
    times = song.beats.bar_times
    middle = times[3] + 0.5  # inside bar 3, from its first copy to its second
    moved = in_written_order([segment(0, middle, 0), segment(middle + 12, times[19], middle)], song)
    assert [(each.start, each.stop) for each in moved] == pytest.approx(
        np.array([(0, times[6]), (times[12], times[19])]), abs=1e-5
    )
    assert moved[1].second_times[0] == pytest.approx(times[6])


def test_each_playing_has_its_own_verse(song, tmp_path):
    times = song.beats.bar_times
    for segments, letters in (
        ([segment(0, times[13], 0)], "a" * 24 + "b" * 20 + "a" * 4),
        ([segment(times[7], times[12], 0)], "a" * 20),
    ):
        result_of(song, *segments).write_lyrics(tmp_path / "words.srt")
        assert "".join(each for each in (tmp_path / "words.srt").read_text() if each in "ab") == letters


def test_anchors_take_printed_bars_in_the_order_played(song, tmp_path):
    (tmp_path / "pins.csv").write_text("bar,audio_s\n0,1\n2,4\n2,16\n")
    assert read_anchors(tmp_path / "pins.csv", song) == [(1.5, 1), (4, 4), (16, 16)]
    (tmp_path / "pins.csv").write_text("bar,audio_s\n19,1\n")
    with pytest.raises(MidialignError, match="has bars 0 to 13"):
        read_anchors(tmp_path / "pins.csv", song)


def test_a_score_without_a_tempo_is_found_at_a_slow_one(tmp_path):
    score = read(tmp_path, musicxml(*duet(3, 8), tempo=None))
    pace = 40 / score.duration
    rows, written = music.perform(rows_of(score), music.passage(0, score.duration, 1, pace))
    result = midialign.align((music.sound(rows), music.RATE), score)
    assert result.verdict == "match" and np.median(np.abs(result.to_audio(written) - rows[:, 0])) < 0.02


def test_notation_is_retimed_on_the_grid_and_works_in_batch_and_index(song, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/take.musicxml").write_bytes(song.path.read_bytes())
    (tmp_path / "in/other.xml").write_text("<settings/>")
    rows = music.perform(rows_of(song), music.passage(0, 60, 0.3, 1.1, sway=0.15))[0]
    music.write_audio(tmp_path / "in/take.wav", music.sound(rows))
    arguments = [
        "batch",
        str(tmp_path / "in"),
        "-o",
        str(tmp_path / "out"),
        "--workers",
        "1",
        "--lyrics",
        "--extra",
        "bars.json",
    ]
    assert CliRunner().invoke(commands, arguments).exit_code == 0
    retimed = Score.read(next(tmp_path.glob("out/pairs/*.aligned.mid")))
    assert not (retimed.ticks[retimed.notes["on"]] % retimed.tempo.ticks_per_quarter).any()
    assert np.abs(retimed.notes["start"] - np.sort(rows[:, 0])).mean() < 0.02
    assert [each[0] for each in json.loads(next(tmp_path.glob("out/pairs/*.bars.json")).read_text())][
        :25
    ] == list(range(25))
    assert "a0" in next(tmp_path.glob("out/pairs/*.lrc")).read_text()
    update = midialign.build_catalog(tmp_path / "in", tmp_path / "catalog", workers=1)
    assert (update.songs, update.unreadable) == (1, {})


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mscz", "PK", "in MuseScore, choose File, Export, MusicXML"),
        ("a.gp5", "x", "Guitar Pro"),
        ("a.pdf", "%PDF", "picture of the score"),
        ("a.musicxml", musicxml(*duet(0, 2))[:400], "is damaged"),
        ("a.mxl", "PK and no more", "is damaged"),
        ("a.xml", "<html/>", "it holds <html>"),
        ("a.xml", "<score-timewise/>", "partwise"),
        ("a.musicxml", musicxml([note(None, 16)]), "has no notes"),
        ("a.musicxml", f"<score-partwise>{'<a>' * 9999}{'</a>' * 9999}</score-partwise>", "nested deeper"),
        (
            "a.musicxml",
            f'<!DOCTYPE a [<!ENTITY e0 "x">{LAUGHS}]><score-partwise>&e9;</score-partwise>',
            "is damaged",
        ),
        (
            "a.musicxml",
            '<!DOCTYPE a [<!ENTITY e SYSTEM "beside.txt">]><score-partwise>&e;</score-partwise>',
            "is damaged",
        ),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_gets_one_line(tmp_path, name, text, message):
    (tmp_path / "beside.txt").write_text("private")
    with pytest.raises(MidialignError, match=message) as raised:
        read(tmp_path, text, name)
    assert name in str(raised.value) and "\n" not in str(raised.value)


def test_a_crash_of_the_library_is_a_refusal(tmp_path, monkeypatch):
    run = subprocess.run
    monkeypatch.setattr(
        subprocess, "run", lambda command, **rest: run([command[0], "-c", "import os; os._exit(139)"], **rest)
    )
    with pytest.raises(MidialignError, match="crashed Verovio"):
        read(tmp_path, musicxml(*duet(0, 2)))


def test_a_lone_anchor_may_mean_the_second_playing_of_its_bar(song, tmp_path):
    rows, _ = music.perform(rows_of(song), music.passage(0, song.duration, 0, 1))
    (tmp_path / "pins.csv").write_text("bar,audio_s\n2,16\n")
    assert read_anchors(tmp_path / "pins.csv", song, (music.sound(rows), music.RATE)) == [(16, 16)]


def test_kern_takes_the_list_of_sections_that_has_the_repeats(tmp_path):
    lines = "**kern *>[A,A,B] *>norep[A,B] *>A *M2/4 =1 4c 4d =2 4e 4f =3:|! *>B 4g 4a == *-"
    (tmp_path / "tune.krn").write_text(lines.replace(" ", "\n"))
    assert midialign.read_midi(tmp_path / "tune.krn").notes["pitch"].tolist() == [60, 62, 64, 65] * 2 + [
        67,
        69,
    ]
