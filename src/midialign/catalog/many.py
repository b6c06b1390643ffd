"""Searching for many recordings, on local processes or a cluster, and going on after a stop."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from midialign import jobs
from midialign._storage.files import PathLike
from midialign._storage.folders import absolute, is_audio, stamp, walk
from midialign._storage.journal import Record, match_journal
from midialign._storage.tables import read_paths, read_table
from midialign._storage.version import VERSION
from midialign.catalog.build import upgraded
from midialign.catalog.search import Catalog, check_options
from midialign.catalog.store import open_store
from midialign.errors import MidialignError
from midialign.features.model import model_id

_RECORDING_SECONDS = 1800
_PAPER_RECORDINGS, _PAPER_TASKS = 16, 256  # recordings that share each synthesis; parts of the catalog

Found = Iterator[tuple[str, list[dict[str, Any]] | None, str | None]]  # recording, its hits or its error


def recordings_in(source: PathLike) -> list[str]:
    """A recording, those of a folder tree, or those of a list: a path a line, or a table with `audio`."""
    path = Path(source)
    if path.is_dir():
        found: list[Any] = [each for each in walk(path) if is_audio(each)]
    elif path.suffix.lower() in (".csv", ".tsv"):
        found = [row.path("audio") for row in read_table(path, "audio").rows]
    elif path.suffix.lower() in (".txt", ".lst", ".m3u", ".m3u8"):
        found = read_paths(path)
    else:
        return [os.fspath(source)]
    if not any(found):
        raise MidialignError(f"{source} holds no recordings")
    return [str(each) for each in found if each]


def match_many(
    catalog: PathLike,
    sources: Iterable[PathLike],
    *,
    output: PathLike | None = None,
    top: int = 3,
    method: str = "default",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: jobs.Progress | None = None,
) -> Iterator[Record]:
    """Yield for each recording, in order, `audio`, `matches` (each a `Hit.summary`) and `error`.

    `sources` are recordings, folders and lists. With `output`, each answer is added to that file of JSON
    lines at once, and those that it holds for the same recording, catalog and options are not found again.
    """
    uses_index = check_options(top, method).uses_index
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    names = {absolute(name): name for source in sources for name in recordings_in(source)}
    with open_store(Path(catalog)) as store:
        upgraded(store)  # once, and not in each worker
        state, songs = store.state(), [] if uses_index else store.paths()
    stamps = {path: f"{stamp(path)} {state} {method} {top} {VERSION} {model_id()}" for path in names}

    journal, ready = match_journal(Path(output or "")), dict[str, Record]()
    with ExitStack() as stack:
        if output is not None:
            stack.enter_context(journal.writing())
        kept = {path for path in names if _is_current(journal.get(path), stamps[path])}
        waiting = [path for path in names if path not in kept]
        search = partial(_search, absolute(catalog), state, top)
        if uses_index and len(waiting) <= 1 and scheduler is None:
            found = _here(search, waiting)
        else:
            pool = stack.enter_context(jobs.pool(workers=workers, scheduler=scheduler))
            if not uses_index:
                found = _by_paper(pool, waiting, songs, top, progress)
            else:
                outcomes = pool.run(search, waiting, timeout=_RECORDING_SECONDS, progress=progress)
                found = ((waiting[each.index], each.value, each.error) for each in outcomes)
        for path, name in names.items():
            while path not in kept and path not in ready:
                audio, hits, error = next(found)
                error = error and (error if audio in error else f"{audio}: {error}")
                ready[audio] = {"audio": audio, "matches": hits or [], "error": error}
                # An answer stays while its recording's drive is away.
                if output is not None and not (error and journal.get(audio) and not Path(audio).exists()):
                    journal.add(ready[audio] | {"stamp": stamps[audio]})
            record = ready.pop(path, None) or journal.get(path) or {}
            yield {"audio": name, "matches": record["matches"], "error": record["error"]}
        if output is not None:
            journal.tidy(list(names))


def _is_current(record: Record | None, now: str) -> bool:
    return record is not None and record.get("stamp") == now and record.get("error", "unknown") is None


@lru_cache(maxsize=1)
def _opened(catalog: str, state: str) -> Catalog:
    """A cluster's workers outlive a run, so `state` makes them notice an update."""
    return Catalog(catalog)


def _search(catalog: str, state: str, top: int, audio: str) -> list[dict[str, Any]]:
    return [hit.summary() for hit in _opened(catalog, state).match(audio, top=top)]


def _here(search: Any, recordings: list[str]) -> Found:
    """One recording is not worth the start of another process."""
    for audio in recordings:
        try:
            yield audio, search(audio), None
        except MidialignError as error:
            yield audio, None, str(error)


def _by_paper(
    pool: jobs.Pool, recordings: list[str], songs: list[Path], top: int, progress: jobs.Progress | None
) -> Found:
    """The songs are shared among the workers, so even one recording keeps them all busy."""
    from midialign.catalog.exhaustive import paper_scores, spectrum_of

    size = len(songs) // _PAPER_TASKS + 1
    parts = [songs[at : at + size] for at in range(0, len(songs), size)]
    for first in range(0, len(recordings), _PAPER_RECORDINGS):
        some, spectra = recordings[first : first + _PAPER_RECORDINGS], {}
        for each in pool.run(spectrum_of, some, timeout=_RECORDING_SECONDS):
            if each.error is None:
                spectra[some[each.index]] = each.value
            else:
                yield some[each.index], None, each.error
        scores = np.full((len(songs), len(spectra)), np.inf)
        compare, limit = partial(paper_scores, list(spectra.values())), size * _RECORDING_SECONDS
        for each in pool.run(compare, parts if spectra else [], timeout=limit, progress=progress):
            if each.error is not None:
                raise MidialignError(f"the search stopped near {parts[each.index][0]}: {each.error}")
            scores[each.index * size :][:size] = each.value
        bins = list(zip(spectra, scores.T, strict=True))
        for each in pool.run(partial(_paper_hits, songs, top), bins, timeout=top * _RECORDING_SECONDS):
            yield bins[each.index][0], each.value, each.error


def _paper_hits(songs: list[Path], top: int, note_bin: tuple[str, np.ndarray]) -> list[dict[str, Any]]:
    from midialign.catalog.exhaustive import ranked_hits

    return [hit.summary() for hit in ranked_hits(note_bin[0], songs, note_bin[1], top)]
