"""Timing that every benchmark shares."""

import time


def best_time(call, repeats=3):
    """The shortest wall time in seconds, so that compiling and noise drop out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
