"""Times as subtitle and lyric files write them."""


def subtitle_time(seconds: float, mark: str) -> str:
    """Like 00:01:02,345, with `mark` before the milliseconds."""
    whole, milliseconds = divmod(round(1000 * max(seconds, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"


def lrc_time(seconds: float) -> str:
    """Like 01:02.35."""
    minutes, hundredths = divmod(round(100 * max(seconds, 0)), 6000)
    return f"{minutes:02}:{hundredths / 100:05.2f}"
