"""The paper's search space."""

from dataclasses import dataclass, field

from midialign.alignment.settings_file import check_settings


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """One of the paper's systems. The defaults are its "golden standard"."""

    # Chroma folds the four octaves together, which forgives a changed octave and blurs everything else.
    feature: str = field(default="cqt", metadata={"choices": ("chroma", "cqt")})
    # A frame for each beat is a hundred times less work, and only as good as the beat tracker.
    beat_synchronous: bool = field(default=False, metadata={"choices": (False, True)})
    # Dividing each frame by its norm discards loudness.
    norm: str = field(default="l2", metadata={"choices": ("none", "max", "l1", "l2")})
    # Standardizing each bin discards the long-term spectrum.
    z_score: bool = field(default=False, metadata={"choices": (False, True)})
    metric: str = field(default="cosine", metadata={"choices": ("euclidean", "sqeuclidean", "cosine")})
    # The price of leaving the diagonal, in medians of the distances. More resists noise; less follows tempo.
    penalty: float = field(default=1.0, metadata={"range": (0.0, 3.0)})
    # The share of the shorter side that the path must reach. Less allows for a missing end, and shortcuts.
    gully: float = field(default=0.96, metadata={"range": (0.0, 1.0)})
    # Keeping within 1 - gully of the diagonal is quicker, and fails on larger offsets.
    band: bool = field(default=False, metadata={"choices": (False, True)})

    def __post_init__(self) -> None:
        check_settings(self)
