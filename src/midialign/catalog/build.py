"""Making a catalog, and bringing it up to date with its folder."""

import logging
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from midialign import jobs
from midialign._storage.files import PathLike
from midialign._storage.folders import claimed, is_score, stamp, walk
from midialign.catalog.neighbours import add_songs, trained_index
from midialign.catalog.reduction import Reduction, reduce_files
from midialign.catalog.store import SONGS, SongIndex, Store, open_store
from midialign.errors import MidialignError

_FILES_AT_ONCE, _READ_SECONDS = 32, 300  # a file alone takes little longer than handing it to a worker
_COMMIT_SECONDS = 1.0  # the most work that a kill can lose
_TRAINING_SONGS = 1000
_GROWTH, _GONE_SHARE = 3, 0.2  # the index is made anew past this growth, or with this share of songs gone


@dataclass(frozen=True)
class Update:
    """What `build_catalog` did."""

    songs: int  # now in the catalog
    added: int
    changed: int
    removed: int
    unreadable: dict[Path, str]  # each file that was left out, and why


def build_catalog(
    midi_folder: PathLike,
    catalog: PathLike,
    *,
    workers: int | None = None,
    progress: jobs.Progress | None = None,
) -> Update:
    """Make the folder `catalog` from a tree of MIDI files, or update it, reading only what is new or changed.

    `progress` counts twice: the files as they are read, and then the songs as they enter the index.
    """
    stamps = {os.path.relpath(path, midi_folder): stamp(path) for path in walk(midi_folder) if is_score(path)}
    root, folder = Path(midi_folder).resolve(), Path(catalog)
    if not (folder / SONGS).exists():
        if not stamps:
            raise MidialignError(f"{midi_folder} holds no MIDI files")
        if folder.is_dir() and any(walk(folder)):
            raise MidialignError(f"{catalog} holds other files; a catalog needs a folder of its own")
    with claimed(folder), open_store(folder, new_root=root) as store:
        known = store.songs()
        if store.root != root:
            if known and store.root.is_dir() and not known.keys() & stamps.keys():
                raise MidialignError(
                    f"{catalog} is the catalog of {store.root}; name another for {midi_folder}"
                )
            store.move_root(root)
        _refuse_missing_drives(root, known, stamps)
        current = {name for name, (_, then) in known.items() if stamps.get(name) == then}
        store.remove(number for name, (number, _) in known.items() if name not in current)
        unread = {name: now for name, now in stamps.items() if name not in current}
        unreadable = _read(store, unread, workers, progress)
        with threadpool_limits(workers):
            if neighbours := _indexed(store, progress):
                store.write_neighbours(neighbours)
    read = unread.keys() - unreadable.keys()
    return Update(
        songs=len(current) + len(read),
        added=len(read - known.keys()),
        changed=len(read & known.keys()),
        removed=len(known.keys() - current - read),
        unreadable={root / name: why for name, why in sorted(unreadable.items())},
    )


def upgraded(store: Store) -> SongIndex | None:
    """A new index, if the catalog's is another version's. It is kept too, where the folder can be written."""
    store.check_ready()
    if not store.is_outdated():
        return None
    logging.getLogger("midialign").info(
        f"Making the index of {store.folder} anew for this version of midialign."
    )
    if neighbours := _indexed(store, None):
        with suppress(MidialignError):
            store.write_neighbours(neighbours)
    return neighbours


def _refuse_missing_drives(root: Path, known: dict[str, tuple[int, str]], stamps: dict[str, str]) -> None:
    """A drive that is away leaves an empty folder or a dead link. Its songs have not been removed."""
    present = {(Path(name).name, now) for name, now in stamps.items()}
    gone = [Path(name) for name, (_, then) in known.items() if name not in stamps]
    gone = [name for name in gone if (name.name, known[str(name)][1]) not in present]  # and not just moved
    for folder, count in Counter(root / parent for name in gone for parent in name.parents).items():
        try:
            is_away = not stamps if folder == root else count > 1 and not any(folder.iterdir())
        except OSError:
            is_away = os.path.lexists(folder)
        if is_away:
            remedy = "index into a new catalog" if folder == root else "remove the folder"
            raise MidialignError(
                f"{folder} has none of its {count:,} song(s). Is a drive missing? If they are gone, {remedy}"
            )


def _read(
    store: Store, stamps: dict[str, str], workers: int | None, progress: jobs.Progress | None
) -> dict[str, str]:
    """Reduce these files into the store. Returns the error of each that cannot be read."""
    names, errors, committed = list(stamps), {}, time.monotonic()
    paths = [str(store.root / name) for name in names]
    for done, (name, path, reduction) in enumerate(
        zip(names, paths, _reductions(paths, workers), strict=True), 1
    ):
        if isinstance(reduction, bytes):
            store.add(name, stamps[name], reduction)
        else:
            errors[name] = reduction if path in reduction else f"{path}: {reduction}"
        if time.monotonic() - committed > _COMMIT_SECONDS:
            store.commit()
            committed = time.monotonic()
        if progress:
            progress(done, len(names))
    store.commit()
    return errors


def _reductions(paths: list[str], workers: int | None) -> Iterator[bytes | str]:
    """Each file's reduction or error. They come in order, so that the same files make the same catalog."""
    groups = [paths[at : at + _FILES_AT_ONCE] for at in range(0, len(paths), _FILES_AT_ONCE)]
    with jobs.pool(workers=workers) as pool:
        for group in jobs.in_order(pool.run(reduce_files, groups, timeout=_READ_SECONDS)):
            if group.error is None:
                yield from group.value
            else:  # find the file that is to blame
                singly = pool.run(
                    reduce_files, [[path] for path in groups[group.index]], timeout=_READ_SECONDS
                )
                yield from (each.error or each.value[0] for each in jobs.in_order(singly))


def _indexed(store: Store, progress: jobs.Progress | None) -> SongIndex | None:
    """The index with the songs that it lacked, or made anew if it no longer suits.

    None if it is up to date.
    """
    numbers, neighbours = store.numbers(), store.read_neighbours()
    if neighbours is not None:
        gone = neighbours.songs - sum(number <= neighbours.last_song for number in numbers)
        if len(numbers) > _GROWTH * neighbours.trained_for or gone > _GONE_SHARE * neighbours.songs:
            neighbours = None
        elif store.last_song() <= neighbours.last_song:
            return None
    if neighbours is None:
        sample = store.reductions(numbers[:: len(numbers) // _TRAINING_SONGS + 1])
        neighbours = SongIndex(
            trained_index((reduction for _, reduction in sample), len(numbers)), len(numbers)
        )
    new = [number for number in numbers if number > neighbours.last_song]

    def counted() -> Iterator[tuple[int, Reduction]]:
        for done, song in enumerate(store.reductions(new)):
            if progress:
                progress(done, len(new))
            yield song

    add_songs(neighbours.index, counted())
    neighbours.songs, neighbours.last_song = neighbours.songs + len(new), store.last_song()
    return neighbours
