"""Timing, memory and tables that every benchmark shares."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np


def best_time(call, repeats=3):
    """The shortest wall time in seconds, so that compiling and noise drop out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_gigabytes():
    """The most memory that this process has held since `reset_peak`, or since it began (Linux)."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def reset_peak():
    """Forget the peak so far, and return the memory now held."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_gigabytes()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_table(header, rows, digits=".3g"):
    """Print rows as Markdown, each as soon as it is ready."""

    def text(value):
        if isinstance(value, float | np.floating):
            return "" if np.isnan(value) else format(value, digits)
        return f"{value:,}" if isinstance(value, int | np.integer) else str(value)

    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(text, row)) + " |", flush=True)
    print()
