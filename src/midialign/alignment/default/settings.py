"""The default aligner's tunable numbers."""

from dataclasses import dataclass, field

from midialign.alignment.settings_file import check_settings


def _tunable(default: float, low: float, high: float) -> float:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Settings:
    """The coarse pass's frame scores are z-scored. A price of 6.5 cancels 6.5 s of music that scores +1."""

    # Likelihood ratios
    doubt: float = _tunable(0.38, 0.05, 0.7)  # the chance that a note is not heard; higher forgives more
    octave_share: float = _tunable(0.4, 0.0, 0.8)  # of the evidence, that may come from another octave
    own_prior: float = _tunable(0.8, 0.0, 0.95)  # higher discounts the pitches that sound all the time

    # Key and tempo
    written_key_bonus: float = _tunable(0.1, 0.0, 0.4)  # higher is slower to believe a transposition
    written_tempo_pull: float = _tunable(0.15, 0.0, 0.6)  # the same for tempo, for each doubling
    profile_weight: float = _tunable(0.2, 0.0, 1.0)  # of overall pitch content; helps one-chord songs
    rival_margin: float = _tunable(0.2, 0.0, 0.6)  # hypotheses this close to the best are followed too

    # Coarse pass
    # Of the network's frames, to one step; fewer see more rhythm, at quadratic cost.
    coarse_frames: int = field(default=2, metadata={"limits": (1, 16)})
    onset_weight: float = _tunable(1.8, 0.5, 6.0)  # of pitched onsets, against tones
    drum_weight: float = _tunable(1.5, 0.3, 6.0)  # of drums
    pulse_weight: float = _tunable(1.0, 0.0, 4.0)  # of onsets of any kind
    density_power: float = _tunable(0.62, 0.0, 1.0)  # at 1, thin and thick passages count the same
    steady_seconds: float = _tunable(4.0, 1.5, 10.0)  # evidence that lasts this long counts as steady
    steady_tone_share: float = _tunable(0.65, 0.0, 1.0)  # how much of it is ignored; higher relies on change
    steady_onset_share: float = _tunable(0.8, 0.0, 1.0)  # the same for onsets
    evenness: float = _tunable(0.7, 0.0, 1.0)  # at 1, faint and clear stretches count the same
    worst_fit: float = _tunable(1.5, 0.3, 3.0)  # lower goes on through what it does not recognize
    bend_price: float = _tunable(1.7, 0.5, 4.0)  # for each second gained or lost against the tempo
    jump_price: float = _tunable(6.5, 2.0, 25.0)  # higher misses short repeats, lower invents them
    near_jump_share: float = _tunable(0.42, 0.2, 1.0)  # of that, for a pause or a few beats left out
    rewind_price: float = _tunable(0.4, 0.0, 1.5)  # for each second jumped back; keeps off copies of a riff
    edge_price: float = _tunable(1.5, 0.0, 6.0)  # for starting or stopping in the middle of the MIDI
    rest_level: float = _tunable(0.25, -0.3, 1.2)  # music that fits worse is taken as not in the MIDI
    repeat_share: float = _tunable(0.4, 0.0, 0.9)  # the same for a repeat, as a share of the typical score
    key_change_price: float = _tunable(5.0, 0.0, 15.0)  # on top of the pause or jump at which the key changes

    # Parts, by the mean log-likelihood ratio of their notes
    part_threshold: float = _tunable(0.15, -0.6, 0.8)  # those with less fade out
    part_softness: float = _tunable(0.3, 0.05, 0.8)  # how gradually
    # Those with less are reported as absent.
    absent_threshold: float = field(default=-0.1, metadata={"limits": (-5, 5)})

    # Fine pass
    reach_seconds: float = _tunable(0.75, 0.3, 1.5)  # how far an onset may move from the coarse path
    sharpness: float = _tunable(0.85, 0.3, 2.5)  # trust in the evidence, against trust in the tempo
    tone_weight: float = _tunable(0.055, 0.0, 0.3)  # of each onset frame of a held note, against its onset
    fine_pulse_weight: float = _tunable(0.75, 0.0, 1.5)  # of an onset of any kind
    chord_power: float = _tunable(0.55, 0.0, 1.0)  # at 1, a chord counts as much as one note
    looseness: float = _tunable(0.038, 0.01, 0.12)  # seconds of drift in a second, before the tempo is known
    settled_share: float = _tunable(0.3, 0.1, 1.0)  # the least of that which is left once it is known
    steady_looseness: float = _tunable(0.014, 0.0, 0.04)  # a piece that drifts less is taken as steady
    onset_noise: float = _tunable(0.8, 0.2, 2.0)  # an onset's error, against the width of its evidence
    follow_share: float = _tunable(0.5, 0.0, 1.0)  # of unexplained scatter, the share that is the player's
    edge_benefit: float = _tunable(0.7, -0.5, 1.5)  # higher places unheard notes rather than lose faint ones

    def __post_init__(self) -> None:
        check_settings(self)
