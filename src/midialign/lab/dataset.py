"""Data sets of corrupted pairs: building them, and finding the pairs in them or in folders of real cases."""

import json
import logging
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from midialign import jobs
from midialign._storage.documents import expecting, read_document, write_document
from midialign._storage.files import PathLike, open_input, write_bytes
from midialign._storage.folders import BATCH_JOURNAL, is_midi, is_score, walk
from midialign._storage.tables import read_table
from midialign.alignment.paper.frames import Spectra, check_length
from midialign.batch.folder import RESULTS, file_of
from midialign.errors import MidialignError
from midialign.lab.corruptions import as_corruption, corrupt
from midialign.lab.pairs import (
    CASE_NOTES,
    PERFORMANCE,
    RECORD,
    SCORE,
    SPECTRA,
    TRUE_NOTES,
    TRUTH,
    CorruptedPair,
    Pair,
    RecordedPair,
    save_arrays,
)
from midialign.lab.presets import Corruption
from midialign.lab.runs import Stages, claim_folder, make_folder, silent
from midialign.notation.reading import read_midi

_KIND, _VERSION = "data set", 1
_RECIPE, _CONTENTS, _PAIRS = "dataset.json", "contents.json", "pairs"


@dataclass(frozen=True)
class Dataset:
    folder: Path
    pairs: tuple[Pair, ...]
    skipped: tuple[str, ...] = ()  # why each file or case that was passed over is not a pair


Sources = PathLike | Dataset | Iterable[PathLike | Dataset]


def build_dataset(
    midi_folder: PathLike,
    folder: PathLike,
    corruption: Corruption | str = "easy",
    *,
    count: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Stages = silent,
) -> Dataset:
    """Corrupt `count` files, by default all, of those under `midi_folder`.

    The seed picks the files, whatever the corruption. Called again, it finishes or extends the data set.
    """
    root, folder, corruption = Path(midi_folder).absolute(), Path(folder), as_corruption(corruption)
    if count is not None and count < 1:
        raise MidialignError(f"a data set needs at least one pair, not {count}")
    sources, pairs = _sources(midi_folder, seed), folder.absolute() / _PAIRS
    recipe = {"source": str(root.resolve()), "corruption": corruption.recipe(), "seed": seed}
    build = partial(_build_pair, root=root, pairs=pairs, corruption=corruption, seed=seed)
    wanted = min(count or len(sources), len(sources))
    built: list[str] = []
    skipped: dict[str, str] = {}
    with (
        claim_folder(folder, _RECIPE, _KIND, _VERSION, recipe),
        jobs.pool(workers=workers, scheduler=scheduler) as pool,
        progress("Building pairs") as report,
    ):
        while batch := sources[len(built) + len(skipped) :][: wanted - len(built)]:
            waiting = [each for each in batch if not (pairs / _pair_name(each) / RECORD).exists()]
            for outcome in pool.run(build, waiting, progress=report):
                if outcome.value:
                    raise outcome.value
                if error := outcome.error:
                    source = waiting[outcome.index]
                    skipped[source] = error if source in error else f"{root / source}: {error}"
            built += [each for each in batch if each not in skipped]
        reasons = [skipped[source] for source in sorted(skipped)]
        if not built:
            raise MidialignError(f"no file in {midi_folder} could be used: {reasons[0]}")
        contents = {"pairs": {_pair_name(source): source for source in built}, "skipped": reasons}
        write_document(folder / _CONTENTS, _KIND, _VERSION, contents)
    return open_dataset(folder)


def open_dataset(folder: PathLike) -> Dataset:
    """A data set, a finished batch, or the cases under a folder: each with audio.*, score.* and truth.csv."""
    root = Path(folder)
    if (root / BATCH_JOURNAL).exists():
        return _batch(root)
    if not (root / _RECIPE).exists():
        return _cases(root)
    read_document(root / _RECIPE, _KIND, _VERSION)
    if not (root / _CONTENTS).exists():
        raise MidialignError(f"{folder} is unfinished; run the command that began it again")
    contents = read_document(root / _CONTENTS, _KIND, _VERSION)
    with expecting(root / _CONTENTS):
        pairs = tuple(CorruptedPair(root.absolute() / _PAIRS / name, name) for name in contents["pairs"])
        return Dataset(root, pairs, tuple(contents["skipped"]))


def open_datasets(sources: Sources) -> list[Dataset]:
    """One or several data sets, each given as a folder or already open."""
    several = [sources] if isinstance(sources, str | os.PathLike | Dataset) else list(sources)
    if not several:
        raise MidialignError("no data set was given")
    return [each if isinstance(each, Dataset) else open_dataset(each) for each in several]


def _cases(root: Path) -> Dataset:
    scores = {
        path.parent: path
        for path in sorted(walk(root), key=lambda each: each.name == SCORE)
        if path.stem == "score" and is_score(path) and any(path.parent.glob("audio.*"))
    }
    folders = sorted(scores)
    pairs = tuple(
        RecordedPair(
            case.absolute(),
            case.relative_to(root).as_posix() if case != root else root.resolve().name,
            *(
                each.absolute()
                for each in (min(case.glob("audio.*")), scores[case], case / TRUTH, case / CASE_NOTES)
            ),
        )
        for case in folders
        if (case / TRUTH).exists()
    )
    skipped = tuple(f"{case} has no {TRUTH}" for case in folders if not (case / TRUTH).exists())
    if not pairs:
        raise MidialignError(f"{root} is not a data set, and has no folder with audio.*, {SCORE} and {TRUTH}")
    if skipped:
        logging.getLogger("midialign").info(f"Passing over {len(skipped)} case(s) in {root} without {TRUTH}.")
    return Dataset(root, pairs, skipped)


def _batch(root: Path) -> Dataset:
    """The pairs whose recording, say take.mp3, has take.truth.csv beside it, or which is a case's audio.*."""
    pairs, skipped = [], []
    for row in read_table(root / RESULTS, "audio", "midi", "pair").rows:
        audio, midi, result = (
            row.path("audio"),
            row.path("midi"),
            file_of(root.absolute(), row.text("pair"), "result"),
        )
        if not (audio and midi):
            continue
        tables = [audio.with_suffix(f".{name}") for name in (TRUTH, TRUE_NOTES)]
        if audio.stem == "audio" and not tables[0].exists():
            tables = [audio.with_name(name) for name in (TRUTH, CASE_NOTES)]
        if tables[0].exists():
            pairs.append(
                RecordedPair(audio.parent, row.text("pair"), audio, midi, tables[0], tables[1], result)
            )
        else:
            skipped.append(f"{audio} has no {tables[0].name}")
    if not pairs:
        raise MidialignError(
            f"no recording of the batch {root} has its true times: {[*skipped, 'it is empty'][0]}"
        )
    if skipped:
        logging.getLogger("midialign").info(
            f"Passing over {len(skipped)} pair(s) in {root} without true times."
        )
    return Dataset(root, tuple(pairs), tuple(skipped))


def _sources(folder: PathLike, seed: int) -> list[str]:
    """The MIDI files outside any data set, as paths from the folder, in the seed's order."""
    paths = [path.relative_to(folder) for path in walk(folder) if path.name == _RECIPE or is_midi(path)]
    datasets = {path.parent / _PAIRS for path in paths if path.name == _RECIPE}
    found = [path.as_posix() for path in paths if path.name != _RECIPE and datasets.isdisjoint(path.parents)]
    if not found:
        raise MidialignError(f"{folder} holds no MIDI files")
    return sorted(found, key=lambda source: (_checksum(f"{seed}/{source}"), source))


def _checksum(text: str) -> int:
    return zlib.crc32(os.fsencode(text))


def _pair_name(source: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', Path(source).stem)[:60]}-{_checksum(source):08x}"


def _build_pair(
    source: str, *, root: Path, pairs: Path, corruption: Corruption, seed: int
) -> MidialignError | None:
    """Write one pair, its record last. A fault of the file is raised, and passes it over.

    A fault in writing is returned, and stops the run: a full disk must not thin the data set.
    """
    # The same draws wherever the font is kept.
    amounts = json.dumps(corruption.recipe() | {"soundfont": None})
    score = read_midi(root / source)
    check_length(score.name, score.duration)
    corrupted = corrupt(score, corruption, seed=[seed, _checksum(source), _checksum(amounts)])
    spectra = Spectra.of(corrupted.render(), score, beats=False)
    try:
        folder = make_folder(pairs / _pair_name(source))
        with open_input(root / source) as file:
            write_bytes(folder / SCORE, file.read())
        save_arrays(folder / SPECTRA, spectra)
        corrupted.save(folder / PERFORMANCE, folder / RECORD)
    except MidialignError as error:
        return error
    return None
