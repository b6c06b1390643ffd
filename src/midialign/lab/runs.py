"""What the lab's long runs share: a folder that they can resume in, and a way to show progress."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from midialign._storage.documents import read_document, write_document
from midialign._storage.folders import claimed
from midialign.errors import MidialignError
from midialign.jobs import Progress

# Given a stage's label, lends its progress function.
Stages = Callable[[str], AbstractContextManager[Progress]]


def silent(label: str) -> AbstractContextManager[Progress]:
    return nullcontext(lambda done, total: None)


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MidialignError(f"{folder} cannot be made a folder: {error.strerror}") from error
    return folder


@contextmanager
def claim_folder(folder: Path, name: str, kind: str, version: int, recipe: dict[str, Any]) -> Iterator[None]:
    """Hold a folder for one run. An empty one is given the run's recipe, and any other must have it."""
    with claimed(folder):
        if (folder / name).exists():
            found = read_document(folder / name, kind, version)
            if changed := [
                key for key, value in json.loads(json.dumps(recipe)).items() if found.get(key) != value
            ]:
                raise MidialignError(
                    f"{folder} holds a {kind} that differs in {' and '.join(changed)} (see its {name}); "
                    "repeat its options to resume it, or choose another folder"
                )
        elif any(not entry.name.startswith(".") for entry in folder.iterdir()):
            raise MidialignError(f"{folder} is not empty, and is not a {kind}; choose another folder")
        else:
            write_document(folder / name, kind, version, recipe)
        yield
