"""The nearest-neighbour index over all songs' windows, and the songs that it proposes for a recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import faiss
import numpy as np

from midialign.catalog.reduction import Reduction
from midialign.catalog.windows import DIMENSIONS, Windows, song_windows

_CODE_PARTS = 64  # of four bits each
_WINDOWS_A_SONG = 100  # typically
_SONGS_AT_ONCE = 512
_FEWEST_TO_COMPRESS = 4096  # windows; fewer are too few to train on, and need no compressing
_SCAN_SHARE, _MOST_SCANNED = 0.04, 100_000  # of the stored windows, for each of the recording's
_NEIGHBOURS = 32
_VOTE_SECONDS = 4.0  # a song gets one vote from each such stretch of the recording
_VOTE_SHARPNESS, _USUAL_SHARE = 15.0, 0.6


@dataclass(frozen=True)
class Proposal:
    """A song that may be the recording's, and how it would be played."""

    song: int
    transposition: int  # -6 to 5
    speed: float  # MIDI seconds in a second of the recording


def trained_index(sample: Iterable[Reduction], song_count: int) -> faiss.Index:
    """An empty index that suits `song_count` songs like those of `sample`."""
    vectors = np.vstack([np.empty((0, DIMENSIONS), np.float32), *(song_windows(s).vectors for s in sample)])
    if len(vectors) < _FEWEST_TO_COMPRESS:
        return faiss.index_factory(DIMENSIONS, "IDMap,Flat", faiss.METRIC_INNER_PRODUCT)
    lists = min(int(np.sqrt(song_count * _WINDOWS_A_SONG) / 2.5) + 1, len(vectors) // 40)
    index: Any = faiss.index_factory(
        DIMENSIONS, f"IVF{lists},PQ{_CODE_PARTS}x4fsr", faiss.METRIC_INNER_PRODUCT
    )
    index.cp.max_points_per_centroid, index.pq.cp.max_points_per_centroid = 100, 128
    index.train(vectors)
    return index


def add_songs(index: faiss.Index, songs: Iterable[tuple[int, Reduction]]) -> None:
    """Store each song's windows under its number and their keys."""
    songs = iter(songs)
    while some := [(number, song_windows(reduction)) for number, reduction in islice(songs, _SONGS_AT_ONCE)]:
        labels = np.concatenate([12 * number + windows.keys for number, windows in some])
        index.add_with_ids(np.vstack([windows.vectors for _, windows in some]), labels)


def propose(index: faiss.Index, windows: Windows) -> Iterator[Proposal]:
    """Songs with windows like the recording's, in one key, the best supported first."""
    options = None
    if isinstance(index, faiss.IndexIVF):
        share = min(_SCAN_SHARE, _MOST_SCANNED / max(index.ntotal, 1))
        options = faiss.SearchParametersIVF()
        options.nprobe = max(round(share * index.nlist), 8)
    similarity, labels = index.search(windows.vectors, _NEIGHBOURS, params=options)
    rows, ranks = np.nonzero(labels >= 0)
    similarity, (songs, keys) = similarity[rows, ranks].astype(float), np.divmod(labels[rows, ranks], 12)
    # A held chord is like a window of any song, so what counts is standing out from the other neighbours.
    usual = np.bincount(rows, similarity)[rows] / np.bincount(rows)[rows]
    votes = np.exp(_VOTE_SHARPNESS * (similarity - _USUAL_SHARE * usual))

    # A reading is a song in a key. It keeps its best vote from each stretch of the recording.
    candidates = 12 * songs + (windows.keys[rows] - keys + 6) % 12
    stretches = (windows.times[rows] / _VOTE_SECONDS).astype(np.int64)
    order = np.argsort(-votes, kind="stable")
    cells = candidates * (stretches.max(initial=0) + 1) + stretches
    best = order[np.unique(cells[order], return_index=True)[1]]
    candidates, voters = np.unique(candidates[best], return_inverse=True)
    totals = np.bincount(voters, votes[best])
    speeds = np.exp(np.bincount(voters, votes[best] * np.log(windows.speeds[rows[best]])) / totals)
    for place in np.argsort(-totals, kind="stable"):
        song, key = divmod(int(candidates[place]), 12)
        yield Proposal(song, key - 6, float(speeds[place]))
