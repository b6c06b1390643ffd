"""Finding one recording's MIDI file in a catalog."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from midialign.alignment import default
from midialign.audio.decode import as_recording
from midialign.catalog.hits import Hit
from midialign.catalog.neighbours import Proposal, propose
from midialign.catalog.screening import Screen
from midialign.catalog.store import Store, open_store
from midialign.catalog.windows import recording_windows
from midialign.errors import MidialignError
from midialign.features.activations import RATE, Activations, analyse
from midialign.files import PathLike
from midialign.midi.score import read_midi

_SCREENED = 200  # proposals, shared among a recording's excerpts
_FEWEST_SCREENED = 60
_FEWEST_VERIFIED = 3
_SHORTEST_SECONDS = 2.0
_VERDICTS = ("match", "unsure", "no-match")


class Catalog:
    """A catalog that `build_catalog` made, with its index in memory, for any number of searches."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        with open_store(Path(path)) as store:
            store.check_ready()
            neighbours = store.read_neighbours()
        if neighbours is None:
            raise MidialignError(f"the index of {path} is damaged; run midialign index again to mend it")
        self._index, self._threads = neighbours.index, ThreadpoolController()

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
            hits = _verified(store, activations, self._screened(store, activations, top), top)
        source = Path(audio).absolute() if isinstance(audio, str | Path) else audio
        return [replace(hit, result=replace(hit.result, recording=source)) for hit in hits]

    def _screened(self, store: Store, activations: Activations, top: int) -> list[tuple[float, Proposal]]:
        """The index's proposals with their fits, best first, and each song once."""
        screen, best = Screen(activations), dict[int, tuple[float, Proposal]]()
        count = max(_SCREENED // len(screen.excerpts), _FEWEST_SCREENED, 4 * top)
        for proposal in islice(propose(self._index, recording_windows(activations)), count):
            for song, sketch in store.sketches([proposal.song]):
                fit = screen.fit(sketch, proposal.transposition, proposal.speed)
                if song not in best or fit > best[song][0]:
                    best[song] = fit, proposal
        return sorted(best.values(), key=lambda pair: -pair[0])


def check_options(top: int, method: str) -> None:
    if method not in ("default", "paper"):
        raise MidialignError(f"the method must be 'default' or 'paper', not {method!r}")
    if not isinstance(top, int) or top < 1:
        raise MidialignError(f"the number of hits must be a whole number from 1 up, not {top!r}")


def _verified(
    store: Store, activations: Activations, screened: list[tuple[float, Proposal]], top: int
) -> list[Hit]:
    hits: list[Hit] = []
    for fit, proposal in screened:
        if len(hits) == max(top, _FEWEST_VERIFIED):
            break
        path = store.path(proposal.song)
        try:
            score = read_midi(path)
        except MidialignError as error:
            logging.getLogger("midialign").warning(
                f"{error}. Run midialign index again to update the catalog."
            )
            continue
        steering = default.Steering(transposition=proposal.transposition)
        hits.append(Hit(path, default.align(activations, score, default.Settings(), steering), fit))
    return sorted(hits, key=lambda hit: _VERDICTS.index(hit.verdict))[:top]
