"""Finding one recording's MIDI file in a catalog."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import ThreadpoolController

from midialign._storage.files import PathLike
from midialign.alignment import default
from midialign.alignment.constraints import Constraints
from midialign.alignment.methods import Method, method_named
from midialign.audio.decode import Audio
from midialign.catalog.build import upgraded
from midialign.catalog.hits import Hit, check_unread
from midialign.catalog.neighbours import Proposal, propose
from midialign.catalog.reduction import Reduction
from midialign.catalog.screening import Screening
from midialign.catalog.store import Store, open_store
from midialign.catalog.verification import RIVAL_RANK, VERDICTS, Verifier
from midialign.catalog.windows import recording_windows
from midialign.errors import MidialignError
from midialign.features.activations import Activations, analyse
from midialign.notation.reading import read_midi

# Proposals are screened in rounds until one leads clearly, or until their number times the excerpts' seconds
# reaches the budget.
_ROUND, _BUDGET, _CLEAR_LEAD = 80, 12_000, 1.7
_FEWEST_VERIFIED = 3
_LEAST_SHARE_OF_BEST = 0.6  # a song that scores less than this beside a far better one only resembles it
_SHORTEST_SECONDS = 2.0


class _Screened(NamedTuple):
    fit: float
    proposal: Proposal
    reduction: Reduction


class Catalog:
    """A catalog that `build_catalog` made, with its index in memory, for any number of searches."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        with open_store(Path(path)) as store:
            neighbours = upgraded(store) or store.read_neighbours()
        if neighbours is None:
            raise MidialignError(f"the index of {path} is damaged; run midialign index again to mend it")
        self._index, self._song_count = neighbours.index, neighbours.songs
        self._threads = ThreadpoolController()

    def match(self, audio: "Audio | Activations", *, top: int = 3, method: str = "default") -> list[Hit]:
        """The `top` likeliest MIDI files for a recording, best first. Only a verdict of "match" is a find.

        `audio` is a path, or samples with their rate. The method "paper" aligns with every song in turn.
        """
        uses_index = check_options(top, method).uses_index
        with self._threads.limit(limits=1), open_store(self.path) as store:
            if not uses_index:
                from midialign.catalog.exhaustive import best_hits

                return best_hits(audio, store.paths(), top)
            activations = analyse(audio)
            if activations.duration < _SHORTEST_SECONDS:
                raise MidialignError(
                    f"{activations.origin.name} is too short to search with: it lasts under 2 s"
                )
            screened = self._screened(store, activations, top)
            if not screened:
                return []
            verifier = Verifier(activations, [each.fit for each in screened], self._song_count)
            return _verified(store, activations, screened, verifier, top)

    def _screened(self, store: Store, activations: Activations, top: int) -> list[_Screened]:
        """The index's proposals, best fit first."""
        screen = Screening(activations)
        proposals, screened = propose(self._index, recording_windows(activations)), list[_Screened]()
        while some := list(islice(proposals, max(_ROUND, 4 * top))):
            screened += [
                _Screened(screen.fit(reduction, each.transposition, each.speed), each, reduction)
                for each in some
                for _, reduction in store.reductions([each.song])
            ]
            fits = sorted((each.fit for each in screened), reverse=True)
            if len(fits) > RIVAL_RANK and (
                fits[0] > _CLEAR_LEAD * fits[RIVAL_RANK] or len(fits) * screen.seconds > _BUDGET
            ):
                break
        if 0 < len(screened) < 2 * RIVAL_RANK:  # a tiny catalog has no rivals but its songs in wrong keys
            _, best, reduction = max(screened, key=lambda each: each.fit)
            for other in (
                replace(best, transposition=key) for key in range(-6, 6) if key != best.transposition
            ):
                screened.append(
                    _Screened(screen.fit(reduction, other.transposition, other.speed), other, reduction)
                )
        return sorted(screened, key=lambda each: -each.fit)


def check_options(top: int, method: str) -> Method:
    if not isinstance(top, int) or top < 1:
        raise MidialignError(f"the number of hits must be a whole number from 1 up, not {top!r}")
    return method_named(method)


def _verified(
    store: Store, activations: Activations, screened: list[_Screened], verifier: Verifier, top: int
) -> list[Hit]:
    """Align the songs that fit best, each in its best key, and weigh them against their rivals."""
    hits, tried, unread = list[Hit](), set(), []
    for fit, proposal, reduction in screened:
        if proposal.song in tried or len(hits) == max(top, _FEWEST_VERIFIED):
            continue
        tried.add(proposal.song)
        path = store.path(proposal.song)
        try:
            midi = read_midi(path)
        except MidialignError as error:
            unread.append(str(error))
            continue
        constraints = Constraints(
            transposition=proposal.transposition, alternatives=False, any_tempo=bool(midi.sheet)
        )
        result = default.align(activations, midi, default.Settings(), constraints)
        hits.append(Hit(path, *verifier.judged(fit, reduction, result), result))
    check_unread(unread, found=any(hit.verdict == "match" for hit in hits))
    least = _LEAST_SHARE_OF_BEST * max((hit.score for hit in hits), default=0)
    hits = [
        replace(hit, verdict="unsure", confidence=hit.confidence / 2)
        if hit.verdict == "match" and hit.score < least
        else hit
        for hit in hits
    ]
    return sorted(hits, key=lambda hit: (VERDICTS.index(hit.verdict), -hit.confidence, -hit.score))[:top]
