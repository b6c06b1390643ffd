"""Finding one recording's MIDI file in a catalog."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

from midialign.alignment import default
from midialign.api import check_method, with_source
from midialign.audio.decode import as_recording
from midialign.catalog.hits import Hit, check_unread
from midialign.catalog.judging import RIVAL_RANK, VERDICTS, Judge, judged
from midialign.catalog.neighbours import Proposal, propose
from midialign.catalog.screening import Screen
from midialign.catalog.sketch import Sketch
from midialign.catalog.store import Store, open_store
from midialign.catalog.windows import recording_windows
from midialign.errors import MidialignError
from midialign.features.activations import RATE, Activations, analyse
from midialign.files import PathLike
from midialign.midi.score import read_midi

_SCREENED = 200  # proposals, shared among a recording's excerpts
_FEWEST_VERIFIED = 3
_SHORTEST_SECONDS = 2.0


class _Screened(NamedTuple):
    fit: float
    proposal: Proposal
    sketch: Sketch


class Catalog:
    """A catalog that `build_catalog` made, with its index in memory, for any number of searches."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        with open_store(Path(path)) as store:
            store.check_ready()
            neighbours = store.read_neighbours()
        if neighbours is None:
            raise MidialignError(f"the index of {path} is damaged; run midialign index again to mend it")
        self._index, self._song_count = neighbours.index, neighbours.songs
        self._threads = ThreadpoolController()

    def match(self, audio: Any, *, top: int = 3, method: str = "default") -> list[Hit]:
        """The `top` likeliest MIDI files for a recording, best first. Only a verdict of "match" is a find.

        `audio` is a path, or samples with their rate. The method "paper" aligns with every song in turn.
        """
        check_options(top, method)
        with self._threads.limit(limits=1), open_store(self.path) as store:
            if method == "paper":
                from midialign.catalog.exhaustive import best_hits

                return best_hits(audio, store.paths(), top)
            recording = as_recording(audio, RATE)
            if recording.duration < _SHORTEST_SECONDS:
                raise MidialignError(f"{recording.name} is too short to search with: it lasts under 2 s")
            activations = analyse(recording)
            screened = self._screened(store, activations, top)
            if not screened:
                return []
            judge = Judge(activations, [each.fit for each in screened], self._song_count)
            hits = _verified(store, activations, screened, judge, top)
        return [replace(hit, result=with_source(hit.result, audio, recording)) for hit in hits]

    def _screened(self, store: Store, activations: Activations, top: int) -> list[_Screened]:
        """The index's proposals, best fit first."""
        screen = Screen(activations)
        count = max(_SCREENED // len(screen.excerpts), 2 * RIVAL_RANK + 10, 4 * top)
        screened = [
            _Screened(screen.fit(sketch, each.transposition, each.speed), each, sketch)
            for each in islice(propose(self._index, recording_windows(activations)), count)
            for _, sketch in store.sketches([each.song])
        ]
        if 0 < len(screened) < 2 * RIVAL_RANK:  # a tiny catalog has no rivals but its songs in wrong keys
            _, best, sketch = max(screened, key=lambda each: each.fit)
            for other in (
                replace(best, transposition=key) for key in range(-6, 6) if key != best.transposition
            ):
                screened.append(
                    _Screened(screen.fit(sketch, other.transposition, other.speed), other, sketch)
                )
        return sorted(screened, key=lambda each: -each.fit)


def check_options(top: int, method: str) -> None:
    check_method(method)
    if not isinstance(top, int) or top < 1:
        raise MidialignError(f"the number of hits must be a whole number from 1 up, not {top!r}")


def _verified(
    store: Store, activations: Activations, screened: list[_Screened], judge: Judge, top: int
) -> list[Hit]:
    """Align the songs that fit best, each in its best key, and judge them."""
    hits, tried, unread = list[Hit](), set(), []
    for fit, proposal, sketch in screened:
        if proposal.song in tried or len(hits) == max(top, _FEWEST_VERIFIED):
            continue
        tried.add(proposal.song)
        path = store.path(proposal.song)
        try:
            midi = read_midi(path)
        except MidialignError as error:
            unread.append(str(error))
            continue
        steering = default.Steering(transposition=proposal.transposition)
        result = default.align(activations, midi, default.Settings(), steering)
        score = judge.score(fit, sketch, result)
        hits.append(Hit(path, *judged(result, score), score, result))
    check_unread(unread, found=any(hit.verdict == "match" for hit in hits))
    return sorted(hits, key=lambda hit: (VERDICTS.index(hit.verdict), -hit.confidence, -hit.score))[:top]
