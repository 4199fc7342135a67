"""Reads a `time.time` that the test has replaced. Compiled, it would leave no frames."""

import time

# freezegun tells the real time to a caller with `threading` among its nearest five frames.
_FRAMES_FREEZEGUN_SEES = 5


def mocked_time(frames: int = _FRAMES_FREEZEGUN_SEES) -> float:
    """Seconds since 1970, or -1."""
    if frames:
        return mocked_time(frames - 1)
    try:
        return float(time.time())
    except Exception:
        # The mock is not a clock, or has used up the values that were meant for the test's code.
        return -1
