"""Threads over kernels that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

#: More threads than this would only wait for the one that takes their results.
MAX_AHEAD = 8


def worker_count(n_jobs: int | None) -> int:
    """Return how many workers to use: `None` or -1 is every available core, -2 all but one."""
    if n_jobs is None:
        return _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


@cache
def _cores() -> int:
    return int(cpu_count())  # reads the container's limits, which takes as long as a small job


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yield `function(item)` in order. An error or Ctrl-C drops the items not yet begun."""
    items = list(items)
    if workers == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    # A pool per call: one that outlived the call would be dead in a forked child.
    pool = ThreadPoolExecutor(workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_ahead(function: Callable[[Item], Result], stream: Iterator[Item]) -> Iterator[Result]:
    """Like `thread_map`, for a stream that is too long to hold."""
    first = list(islice(stream, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    workers = min(worker_count(None), MAX_AHEAD)
    with ThreadPoolExecutor(workers) as pool:
        yield from submitted(function, chain(first, stream), pool, 2 * workers)


def submitted(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor, in_flight: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, with at most `in_flight` items at the executor."""
    futures: deque[Future[Result]] = deque()
    try:
        for item in items:
            futures.append(executor.submit(function, item))
            if len(futures) == in_flight:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which must be found too)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS from sharing out products that are short, or that already run in our threads."""
    # If another thread has set the limit, leaving here must not make that limit last.
    is_threaded = any(library["num_threads"] > 1 for library in _blas().info())
    with _blas().limit(limits=1) if is_threaded else nullcontext():
        yield
