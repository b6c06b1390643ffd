import csv
import io
import json
import re
import threading
import wave
from contextlib import contextmanager
from http.client import HTTPConnection

import numpy as np
import pytest
from chores import wait_until
from click.testing import CliRunner
from music import song, sound, write_audio, write_midi
from playwright.sync_api import expect

from midialign import MidialignError, align_batch
from midialign._storage.tables import write_table
from midialign.batch.folder import batch_journal
from midialign.cli.rate import ratings_command
from midialign.rating.ratings import Rating, Ratings, items_of
from midialign.rating.server import RatingServer
from midialign.rating.study import study_ratings

NAMES = ["<img src=x> é.wav", "b.wav", "wrong.wav"]


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    """Two right pairs, a wrong one and one that failed."""
    folder = tmp_path_factory.mktemp("batch")
    midi = write_midi(folder / "song.mid", song(0, 8))
    takes = [
        write_audio(folder / name, sound(song(seed, 8))) for name, seed in zip(NAMES, (0, 0, 5), strict=True)
    ]
    align_batch([(take, midi) for take in [*takes, folder / "none.wav"]], folder / "out", workers=1)
    return folder / "out"


@pytest.fixture
def batch(aligned):
    (aligned / "ratings.csv").unlink(missing_ok=True)
    return aligned


@contextmanager
def serving(folder):
    with RatingServer(folder) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def ask(server, path, body=None, **headers):
    """(status, bytes). A path without a leading slash is the page's own."""
    connection = HTTPConnection(*server.server_address)
    headers = {"Origin": server.url.rsplit("/", 2)[0]} | headers
    path = path if path.startswith("/") else f"/{server.secret}/{path}"
    sent = {name: value for name, value in headers.items() if value}
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body), sent)
    response = connection.getresponse()
    return response.status, response.read()


def saved(folder):
    with (folder / "ratings.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_aligned_pair_plays_and_none_shows_its_score(batch):
    with serving(batch) as server:
        states = [json.loads(ask(server, f"pair/{number}")[1]) for number in range(3)]
        sounds = [wave.open(io.BytesIO(ask(server, f"sound/{number}")[1])) for number in range(3)]  # noqa: SIM115
        assert server.server_address[0] == "127.0.0.1"
    assert sorted(state["audio"] for state in states) == NAMES
    assert set(states[0]) == {"number", "total", "rated", "next", "audio", "midi", "rating", "remark"}
    assert {(each.getnchannels(), each.getnframes() // each.getframerate()) for each in sounds} == {(2, 17)}


def test_a_rating_is_saved_at_once_and_the_next_run_goes_on(batch):
    with serving(batch) as server:
        ask(server, "pair/0", {"rating": 2, "remark": ""})
        ask(server, "pair/0", {"rating": 4, "remark": "=1+1\nlate"})
        assert [(row["rating"], row["remark"]) for row in saved(batch)] == [("4", "'=1+1 late")]
    with serving(batch) as server:
        state, first = (json.loads(ask(server, path)[1]) for path in ("pair/", "pair/0"))
    assert (state["number"], state["rated"], first["rating"], first["remark"]) == (1, 1, 4, "=1+1 late")


def test_only_the_page_itself_is_answered(batch):
    rating = {"rating": 5, "remark": ""}
    with serving(batch) as server:
        for path, body, headers, status in [
            ("", None, {}, 200),
            ("/", None, {}, 403),
            ("/guess/pair/0", rating, {}, 403),
            ("pair/0", rating, {"Origin": "http://127.0.0.1:1"}, 403),
            ("pair/0", rating, {"Origin": None}, 403),
            ("sound/0", None, {"Host": "other.invalid", "Origin": None}, 403),
            ("../results.csv", None, {}, 404),
            ("results.csv", None, {}, 404),
            ("sound/3", None, {}, 404),
            ("sound/-1", None, {}, 404),
            ("pair/0", {"rating": 6, "remark": ""}, {}, 400),
            ("pair/0", {"rating": True, "remark": ""}, {}, 400),
            ("pair/0", [5], {}, 400),
        ]:
            assert ask(server, path, body, **headers)[0] == status, (path, body, headers)
    assert not (batch / "ratings.csv").exists()


def test_typed_rows_and_columns_survive_and_stale_ratings_do_not_count(batch):
    items = {item.audio.rpartition("/")[2]: item for item in items_of(batch)}
    text = "Listening\nRating;Audio;Who;Alignment\n4,0;..\\b.wav;me;\n1;../wrong.wav;me;map-0\n;../b.wav;;\n"
    (batch / "ratings.csv").write_text(text, encoding="utf-8-sig")
    ratings = Ratings(batch / "ratings.csv", list(items.values()))
    assert ratings.read() == {items["b.wav"]: Rating(4)}
    ratings.save(items["wrong.wav"], Rating(2))
    assert ratings.read() == {items["b.wav"]: Rating(4), items["wrong.wav"]: Rating(2)}
    assert [row["who"] for row in saved(batch)] == ["me", "me", "", ""]
    for text, message in [("7,1", "row 2: the rating must be 1, 2, 3, 4 or 5"), ("3,2", "version 2")]:
        (batch / "ratings.csv").write_text(f"audio,rating,version\n../b.wav,{text}\n")
        with pytest.raises(MidialignError, match=message):
            ratings.read()


def rated_batch(folder, confidences, ratings):
    journal, names = batch_journal(folder), [f"p{number}" for number in range(len(ratings))]
    with journal.writing():
        for name, confidence in zip(names, confidences, strict=True):
            journal.add({"pair": name, "confidence": float(confidence), "alignment": "map-0"})
    write_table(folder / "results.csv", ["audio", "midi", "pair"], [[name] * 3 for name in names])
    write_table(folder / "ratings.csv", ["pair", "rating"], zip(names, ratings, strict=True))
    return folder


@pytest.mark.parametrize("seed", range(3))
def test_the_study_equals_plain_counting(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ratings = rng.integers(1, 6, 60)
    confidences = (ratings / 6 + 0.2 * rng.standard_normal(60)).clip(0, 1).round(1)
    study = study_ratings(rated_batch(tmp_path, confidences, ratings), good=4)
    good, bad = confidences[ratings >= 4], confidences[ratings < 4]
    assert study.roc_area == pytest.approx(np.mean(np.sign(good[:, None] - bad) + 1) / 2)
    gains = [np.mean(good >= at) - np.mean(bad >= at) for at in [study.threshold, *confidences]]
    assert gains[0] == pytest.approx(max(gains))
    assert [sum(study.histogram[value]) for value in range(1, 6)] == np.bincount(ratings)[1:].tolist()


def test_the_command_prints_the_study_and_needs_both_kinds(tmp_path):
    rated_batch(tmp_path, [0.1, 0.3, 0.7, 1.0], [1, 2, 3, 4])
    done = CliRunner().invoke(ratings_command, [str(tmp_path), "--plot", str(tmp_path / "out.svg")])
    assert "ROC area   1.000" in done.stdout and "0.5 accepts 2 of 2 successes and 0 of 2" in done.stdout
    assert "</svg>" in (tmp_path / "out.svg").read_text()
    with pytest.raises(MidialignError, match="needs some of each"):
        study_ratings(tmp_path, good=5)
    with pytest.raises(MidialignError, match="not the folder of a batch"):
        study_ratings(tmp_path / "none")


@pytest.mark.browser
def test_a_batch_is_rated_by_keyboard_in_a_browser(batch, page):
    with serving(batch) as server:
        page.goto(server.url)
        expect(page.locator("#time")).to_contain_text("/ 0:17")
        if page.locator("#play").text_content() == "Play":
            page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Pause")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#time")).to_contain_text("0:11 /")
        page.keyboard.type("rbar 5 drags\n4")
        expect(page.locator("#place")).to_have_text("Pair 2 of 3")
        assert [(row["rating"], row["remark"]) for row in saved(batch)] == [("4", "bar 5 drags")]
    page.wait_for_timeout(1500)
    page.keyboard.press("3")
    expect(page.locator("#status")).to_contain_text("Not saved")
    expect(page.locator("#place")).to_have_text("Pair 2 of 3")

    with serving(batch) as server:
        page.goto(server.url)
        page.keyboard.press("x")
        expect(page.locator("#time")).to_contain_text("/ 0:17")
        if page.locator("#play").text_content() == "Play":
            page.click("#play")
        for number, rating in ((2, "1"), (3, "5")):
            expect(page.locator("#place")).to_have_text(f"Pair {number} of 3")
            expect(page.locator("#audio")).to_have_text(server.state(number - 1)["audio"])
            expect(page.locator("#time")).to_contain_text(re.compile("0:0[2-9] /"))
            page.keyboard.press(rating)
        expect(page.locator("#status")).to_contain_text("Every pair is rated")
        page.keyboard.press("p")
        expect(page.locator("[aria-pressed=true]")).to_contain_text("1")
        page.keyboard.type("rlater\n")
        expect(page.locator("#status")).to_have_text("Saved the remark.")
    assert [(row["rating"], row["remark"]) for row in saved(batch)[1:]] == [("1", "later"), ("5", "")]


@pytest.mark.browser
@pytest.mark.parametrize("slip", ["double click", "key twice", "enter after a click"])
def test_a_second_press_does_not_rate_the_next_pair(batch, page, slip):
    with serving(batch) as server:
        page.goto(server.url)
        expect(page.locator("#time")).to_contain_text("/ 0:17")
        page.keyboard.press("4") if slip == "key twice" else page.click("#scale [value='4']")
        expect(page.locator("#place")).to_have_text("Pair 2 of 3")
        if slip == "enter after a click":
            expect(page.locator("#time")).to_contain_text("0:02 /")
            page.keyboard.press("Enter")
        else:
            page.keyboard.press("4") if slip == "key twice" else page.click("#scale [value='4']")
        page.wait_for_timeout(500)
    assert [row["rating"] for row in saved(batch)] == ["4"]


@pytest.mark.browser
@pytest.mark.parametrize("leave", ["move on", "reload"])
def test_a_remark_on_an_unrated_pair_is_kept(batch, page, leave):
    with serving(batch) as server:
        page.goto(server.url)
        expect(page.locator("#place")).to_have_text("Pair 1 of 3")
        page.keyboard.type("rlate")
        page.click("#next") if leave == "move on" else page.reload()
        wait_until((batch / "ratings.csv").exists)
        page.goto(server.url)
        expect(page.locator("#remark")).to_have_value("late")
        expect(page.locator("#count")).to_have_text("0 rated")


@pytest.mark.browser
def test_the_summary_is_readable_on_a_phone_and_tells_how_to_hear_the_worst_pairs(batch, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((batch / "summary.html").as_uri())
    assert page.locator("#errors .cause").bounding_box()["width"] > 250
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("code").first).to_have_text("midialign rate --worst-first .")
    with RatingServer(batch, worst_first=True) as server:
        assert server.state()["audio"] == "wrong.wav"
