"""The ways to corrupt a MIDI file, and how strongly. This module is light enough for `--help`."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from midialign.alignment.settings_file import check_settings


def _amount(default: float, most: float, meaning: str) -> Any:
    return field(default=default, metadata={"range": (0.0, most), "help": meaning})


@dataclass(frozen=True, kw_only=True)
class Corruption:
    """How a performance may differ from its score. The first seven are the paper's; zero turns any off."""

    warp_std: float = _amount(0.0, 100, "Size of a slow drift in time, in seconds.")
    crop_start: float = _amount(0.0, 1, "Chance that the first 10% is removed.")
    crop_end: float = _amount(0.0, 1, "Chance that the last 10% is removed.")
    crop_middle: float = _amount(0.0, 1, "Chance that 1% is removed from the middle.")
    remove_instruments: float = _amount(0.0, 1, "Chance that each part is dropped. One always stays.")
    change_programs: float = _amount(0.0, 1, "Chance that each channel's programs move up or down by one.")
    velocity_std: float = _amount(0.0, 5, "Spread of the factor that scales each note's velocity.")

    tempo_std: float = _amount(0.0, 0.5, "Spread of the overall tempo, as a share.")
    rubato: float = _amount(0.0, 0.5, "Spread of the tempo from one phrase to the next, as a share.")
    transpose: float = _amount(0.0, 1, "Chance of another key.")
    detune_cents: float = _amount(0.0, 50, "Largest offset of the tuning.")
    repeat: float = _amount(0.0, 1, "Chance that some bars are played twice.")
    cut: float = _amount(0.0, 1, "Chance that some bars are skipped.")
    noise: float = _amount(0.0, 10, "Level of pink noise, as a share of the music's.")
    reverb_seconds: float = _amount(0.0, 10, "Time for the room's sound to fall by 60 dB.")
    soundfont: str | None = None  # plays the performance, in place of the default font

    key_change: float = _amount(0.0, 1, "Chance that the last part is one or two semitones higher.")
    drift_cents: float = _amount(0.0, 400, "Largest change of the tuning from the start to the end.")
    swing: float = _amount(0.0, 1, "Chance that the halves of each beat are played two to one.")
    insert: float = _amount(0.0, 1, "Chance that other music is played in the middle.")
    attack_seconds: float = _amount(0.0, 1, "Longest time that notes take to swell.")

    def __post_init__(self) -> None:
        check_settings(self)

    def recipe(self) -> dict[str, Any]:
        """The amounts, as a data set stores them and seeds its draws by. The last five count only if set."""
        amounts = list(asdict(self).items())
        return dict(amounts[:-5] + [each for each in amounts[-5:] if each[1]])


_PAPER: dict[str, Any] = {"crop_start": 0.5, "crop_end": 0.5, "crop_middle": 0.1, "change_programs": 1.0}

PRESETS = {
    "easy": Corruption(warp_std=5.0, remove_instruments=0.1, velocity_std=0.2, **_PAPER),
    "hard": Corruption(warp_std=20.0, remove_instruments=0.5, velocity_std=1.0, **_PAPER),
    "live": Corruption(
        remove_instruments=0.15,
        change_programs=1.0,
        velocity_std=0.2,
        tempo_std=0.1,
        rubato=0.05,
        transpose=0.3,
        detune_cents=30.0,
        repeat=0.3,
        cut=0.3,
        noise=0.1,
        reverb_seconds=1.0,
    ),
    "none": Corruption(),
}
PRESETS["liberties"] = replace(
    PRESETS["live"], key_change=0.3, drift_cents=150.0, swing=0.3, insert=0.3, attack_seconds=0.15
)
