"""Sharing work out: over threads for kernels that release the GIL, or over a user's executor."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

#: More threads than this would only wait for the one that takes their results.
MAX_AHEAD = 8
#: An executor holds this many items for each of its threads, which bounds the waiting results.
ITEMS_PER_THREAD = 4
#: The threads assumed of an executor that does not say, or of a cluster that is still starting.
LEAST_THREADS = 32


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
) -> Generator[Result, None, None]:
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
        yield from _in_order(lambda x: pool.submit(function, x), chain(first, stream), 2 * workers)


def check_executor(executor: Any) -> None:
    """Refuse an `executor` that cannot take work."""
    if executor is not None and not hasattr(executor, "submit"):
        raise ValueError(
            f"executor must be a Dask client or a concurrent.futures.Executor; got {executor!r}."
        )


def spread(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Any,
    n_jobs: int | None,
    *,
    is_brief: bool,
) -> Generator[Result, None, None]:
    """Yield `work(item)` in order, from an executor or a Dask client, or else through joblib.

    Closing the generator cancels the items that have not begun. Dask repeats the items of a worker
    that dies, so `work` must be safe to run twice. A Dask client also computes an item that is a
    Dask collection, on its workers, before it passes it to `work`.
    """
    check_executor(executor)
    if executor is None:
        # Processes take seconds to start. This is a hint, which `joblib.parallel_config` overrides.
        prefer = "threads" if is_brief else "processes"
        parallel = Parallel(n_jobs or -1, prefer=prefer, return_as="generator", max_nbytes=None)
        results: Generator[Result, None, None] = parallel(delayed(work)(item) for item in items)
        return results
    if not hasattr(executor, "nthreads"):
        return _in_order(partial(executor.submit, work), items, ITEMS_PER_THREAD * LEAST_THREADS)

    import dask

    def submit(item: Item) -> Any:
        if dask.is_dask_collection(item):
            return executor.compute(dask.delayed(work)(item))
        return executor.submit(work, item, pure=False)

    threads = max(sum(executor.nthreads().values()), LEAST_THREADS)
    return _in_order(submit, items, ITEMS_PER_THREAD * threads)


def _in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], in_flight: int
) -> Generator[Result, None, None]:
    """Yield the result of each item in order, with at most `in_flight` of them submitted."""
    futures: deque[Future[Result]] = deque()
    try:
        for item in items:
            futures.append(submit(item))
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
