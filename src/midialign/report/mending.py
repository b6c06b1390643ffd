"""The command that the report shows, which aligns again with the same options and the user's pins."""

import re
import shlex
from pathlib import Path
from typing import Any

from midialign.timeline.alignment import Alignment

# The page puts a digest of the pins in place of this. A browser would rename a second download of one name.
PINS_MARK = "0pins0"


def mending(result: Alignment, *, keep_key: bool, grid: bool | None) -> dict[str, Any]:
    """The command for each kind of shell, the files that it reads, and those that the page saves for it."""
    audio, midi, options = result.audio_name, Path(result.score.name).name, result.options
    stem = Path(audio).stem
    anchors, settings = f"{stem}.anchors-{PINS_MARK}.csv", f"{stem}.settings-{PINS_MARK}.json"
    # The paper's method takes no pins.
    changed = _changed_settings(result) if result.paper_score is None else None
    values = {
        "--anchors": anchors,
        "--settings": settings if changed else None,
        "--max-shift": options.get("max_shift"),
        "--transposition": options.get("transposition"),
        "--tracks": ",".join(map(str, options.get("tracks") or ())) or None,
        "--soundfont": _file(options["soundfont"]) if options.get("soundfont") else None,
        "-o": f"{stem}.mended-{PINS_MARK}.mid",
        "--report": f"{stem}.mended-{PINS_MARK}.html",
    }
    words = ["midialign", "align", _file(audio), _file(midi)]
    words += ["--keep-key"] * keep_key + ["--no-jumps"] * (not options.get("jumps", True))
    words += [] if grid is None else ["--grid" if grid else "--no-grid"]
    words += [str(word) for pair in values.items() if pair[1] is not None for word in pair]
    return {
        "mark": PINS_MARK,
        "anchors": anchors,
        "settings": {"name": settings, "values": changed} if changed else None,
        "inputs": [name for name in (audio, midi, options.get("soundfont")) if name],
        "commands": _commands(words),
    }


def _changed_settings(result: Alignment) -> dict[str, Any]:
    return {name: result.options["settings"][name] for name in result.options.get("changed_settings", ())}


def _file(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def _commands(words: list[str]) -> dict[str, str]:
    """By shell. Every shell reads double quotes alike unless they hold one of a few characters."""
    plain = [bool(re.fullmatch(r"--?[a-z-]+|-?\d+|\w[\w.-]*", word)) for word in words]

    def joined(quote: Any) -> str:
        return " ".join(
            word if is_plain else quote(word) for word, is_plain in zip(words, plain, strict=True)
        )

    if not re.search(r'[$`"\\!%\u201c-\u201e]', "".join(words)):
        return {"": joined('"{}"'.format)}
    return {
        "macOS and Linux": joined(shlex.quote),
        "PowerShell": joined(lambda word: "'" + re.sub("(['\u2018-\u201b])", r"\1\1", word) + "'"),
        "Command Prompt": joined(lambda word: '"' + word.replace('"', '""').replace("%", '"^%"') + '"'),
    }
