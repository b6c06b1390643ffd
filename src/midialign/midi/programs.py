"""What General MIDI's programs sound like, as far as that decides how long a note is heard."""

import numpy as np

FIRST_NOISE, FIRST_SOUND_EFFECT = 115, 120  # from the woodblock on, a key names no pitch
_STRUCK = np.zeros(128, bool)  # the programs whose notes die away
_STRUCK[[*range(16), *range(24, 29), 45, 46, 47, *range(104, 109), *range(112, 120)]] = True
_STRUCK_SECONDS, _LONGEST_SECONDS, _SHORTEST_SECONDS = 1.5, 12.0, 0.08


def audible_seconds(programs: np.ndarray, held_seconds: np.ndarray) -> np.ndarray:
    """How long notes stand out of a mix. The network is trained on the same lengths."""
    return np.clip(
        held_seconds, _SHORTEST_SECONDS, np.where(_STRUCK[programs], _STRUCK_SECONDS, _LONGEST_SECONDS)
    )
