import csv
import unicodedata

import numpy as np
import pytest
from music import song, write_midi

from midialign import MidialignError, read_midi
from midialign._storage.tables import read_table, write_table
from midialign.alignment.anchors import read_anchors


def saved(folder, text, encoding="utf-8"):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return folder / "table.csv"


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    return read_midi(write_midi(tmp_path_factory.mktemp("score") / "song.mid", song(bars=8)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "midi_s,audio_s\n2,1.125\n5.5,83.5\n",
        "Audio (s);MIDI S\r\n1,125;2\r\n83,5;5,5\r\n",
        "sep=;\nMy anchors, take 2\n;;\nnote;midi_s;audio_s\ncafé;2;1,125\n;;\n\nx;5,5;83,5",
        "midi_s\taudio_s\t\t\n2 s\t1.125s\t\t\n5.5\t1:23.5\n",
        'midi_s, audio_s\r2, "1,125"\rmidi_s, audio_s\r"5,5", "83,5"\r',
        "bar,beat,audio_s\n2,,1.125\n2,1,1.125\n3,4,83.5\n",
        "bar,midi_s,audio_s\n2,,1.125\n,5.5,83.5\n",
    ],
)
def test_every_spelling_gives_the_same_anchors(tmp_path, score, text, encoding):
    assert read_anchors(saved(tmp_path, text, encoding), score) == [(2, 1.125), (5.5, 83.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("midi_s,audio_s\n1,5\n\n2,4\n", "rows 2 and 4: the anchors go backwards in the recording"),
        ("midi_s,audio_s\n1,5,2,5\n", "row 2: it has more cells than the header"),
        ("midi_s;audio_s\n1,5;1.234\n", "row 2: audio_s 1.234 is ambiguous"),
        ('midi_s,audio_s\n1,"1,234"\n', "row 2: audio_s 1,234 is ambiguous"),
        ("midi_s,audio_s\n1,nan\n", "row 2: audio_s 'nan' is not a number"),
        ("midi_s,audio_s\n1,1e999\n", "is not a number"),
        ("midi_s,audio_s\n1\n", "row 2: audio_s is empty"),
        ("midi_s,audio_s\n1,-2\n", "before the start"),
        ("midi_s,audio_s\n99,2\n", "ends at 15.9 s|ends at 16.0 s"),
        ("bar,audio_s\n12,2\n", "no bar 12; .* has bars 1 to 8"),
        ("bar,audio_s\n1.2,2\n", "not a whole number"),
        ("bar,beat,audio_s\n2,5,2\n", "has no beat 5"),
        ("midi_s,audio_s,AUDIO_S\n1,2,3\n", "two columns are named audio_s"),
        ('midi_s,audio_s,note\n1,2,"open\n3,4,x\n', "row 2: a quotation mark is never closed"),
        ("1,2\n3,4\n", "no header row that names the columns audio_s and midi_s or bar"),
        ("midi_s,audio_s\n", "no anchors"),
        ("PK\3\4", "is a workbook"),
    ],
)
def test_bad_anchors_are_refused_with_the_cause(tmp_path, score, text, message):
    with pytest.raises(MidialignError, match=f"table.csv.*({message})"):
        read_anchors(saved(tmp_path, text), score)


def test_paths_start_from_the_table_and_forgive_separators_and_accents(tmp_path):
    (tmp_path / "takes").mkdir()
    take = tmp_path / "takes" / unicodedata.normalize("NFD", "Café, live.wav")
    take.touch()
    table = read_table(saved(tmp_path, f'audio\n"takes\\Café, live.wav"\n"{take}"\n'), "audio")
    assert [row.path("audio").samefile(take) for row in table.rows] == [True, True]


def test_a_legacy_encoding_matters_only_in_cells_that_are_used(tmp_path):
    (row,) = read_table(saved(tmp_path, "audio,note\na.wav,café\n", "cp1252"), "audio").rows
    assert row.text("audio") == "a.wav"
    with pytest.raises(MidialignError, match=r"row 2: note .* save the table as CSV UTF-8"):
        row.text("note")


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("=+-@'\",;é1\n"), 5)).strip() + "x" for _ in range(300)]
    write_table(tmp_path / "out.csv", ["text", "number"], [(text, -1.5) for text in texts])
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        assert all(row["text"][0] not in "=+-@" and row["number"] == "-1.5" for row in csv.DictReader(file))
    assert [row.text("text") for row in read_table(tmp_path / "out.csv", "text", "number").rows] == texts
