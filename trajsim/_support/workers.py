"""Run one job on many shards: on this machine's threads, or on a Dask cluster.

A job's result depends on its shard alone, and results are given in the shards' order. So the output is the same
however many workers there are, and a shard whose worker died can simply be run again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from trajsim._support import compiled
from trajsim._support.arrays import Array

Shard = TypeVar("Shard")
Result = TypeVar("Result")
Run = Callable[[Iterable[tuple[Any, Shard]]], Iterator[tuple[Any, Result]]]


@contextmanager
def worker_pool(
    prepare: Callable[[], Callable[[Shard], Result]], scheduler: str | None = None
) -> Iterator[Run[Shard, Result]]:
    """Start workers for one job, for the length of the block.

    Args:
        prepare: Makes the job, a function from a shard to its result. It is called once in each working process.
        scheduler: The address of a Dask scheduler, to whose workers `prepare` is pickled. By default the job runs on
            this process's threads.

    Yields:
        A function from (tag, shard) pairs to (tag, result) pairs, which takes only a few shards ahead of its reader. A
        tag is anything of the caller's, and stays in this process.
    """
    if scheduler is not None:
        from trajsim._support.cluster import connected

        with connected(scheduler, prepare) as cluster:
            yield lambda shards: _in_order(cluster.submit, shards, cluster.threads)
        return
    threads = compiled.thread_count()
    pool = ThreadPoolExecutor(threads)
    job = pool.submit(prepare)

    def work(shard: Shard, share: int) -> Result:
        with compiled.thread_limit(share):
            return job.result()(shard)

    def run(shards: Iterable[tuple[Any, Shard]]) -> Iterator[tuple[Any, Result]]:
        shards = iter(shards)
        first = list(islice(shards, threads))
        share = threads // max(len(first), 1)  # a few shards divide the threads among them
        return _in_order(lambda shard: pool.submit(work, shard, share), chain(first, shards), lambda: threads)

    try:
        yield run
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Do some `work` on another thread during the block, if there is a core for it. Yield what gives its result."""
    if compiled.thread_count() == 1:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(work).result


def by_rows(run: Run[tuple[Array, ...], Result], *columns: Array, size: int) -> list[Result]:
    """Cut `columns` into shards of `size` rows, and give the results of `run` for them, in order.

    There is always a shard, if an empty one.
    """
    starts = range(0, max(len(columns[0]), 1), size)
    shards = ((None, tuple(column[start : start + size] for column in columns)) for start in starts)
    return [result for _, result in run(shards)]


def _in_order(
    submit: Callable[[Shard], Any], shards: Iterable[tuple[Any, Shard]], threads: Callable[[], int]
) -> Iterator[tuple[Any, Any]]:
    """Yield each shard's tag and result in order, with about two shards in hand for each thread."""
    pending = deque[tuple[Any, Any]]()

    def oldest() -> tuple[Any, Any]:
        tag, future = pending.popleft()
        return tag, future.result()

    for tag, shard in shards:
        pending.append((tag, submit(shard)))
        while len(pending) > 2 * threads():
            yield oldest()
    while pending:
        yield oldest()
