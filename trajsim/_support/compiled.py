"""What every numba kernel shares: how it is compiled, run on threads and given random numbers."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, lru_cache, partial, update_wrapper
from typing import Any, TypeVar, cast

import numba
import numpy as np

from trajsim import __version__

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
_limit: ContextVar[int | None] = ContextVar("threads", default=None)

# Sums may be reordered so that they vectorise, but infinity must keep its meaning: it marks "no route".
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


# Kernels pass node numbers as 64-bit integers, so that each is compiled once and not for every width.
as_int64 = cast(Callable[[Any], int], np.int64)
as_float32 = cast(Callable[[Any], float], np.float32)


class _Kernel:
    """A `function` that numba compiles with some `options`, when Python or another kernel first calls it."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        # The cache's file is named after the function. Another release's may name types that are gone, and crash.
        function.__qualname__ += "_" + __version__.replace(".", "_")
        update_wrapper(self, function)
        self._compile = partial(numba.njit, function, **_OPTIONS, **options, no_cfunc_wrapper=True)

    def __call__(self, *arguments: Any) -> Any:
        return self._for_python(*arguments)

    @cached_property
    def _for_python(self) -> Any:
        """It is kept in numba's cache: beside the source, or else in the user's. If both are read-only, it is not."""
        try:
            compiled = self._compile(cache=True)
        except RuntimeError:
            _say_uncached()
            return self._compile()
        with suppress(AttributeError, ImportError):  # a numba that is arranged otherwise loads in its own way
            _load_without_the_compiler(compiled._cache)
        return compiled

    @cached_property
    def _for_kernels(self) -> Any:
        """It lacks the code that unpacks Python's objects, which takes longer to compile than most kernels do."""
        return self._compile(no_cpython_wrapper=True)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._for_kernels)


def _load_without_the_compiler(stored: Any) -> None:
    """Have a kernel's `stored` code loaded with numba's runtime alone.

    Numba would first set up its whole compiler, which is a fifth of a short command. It still does so to compile.
    """
    from numba.core.runtime import rtsys

    start_runtime, load, guarded = rtsys.initialize, stored._load_overload, stored._guard_against_spurious_io_errors

    def load_overload(signature: Any, context: Any) -> Any:
        start_runtime(context)
        with guarded():
            return load(signature, context)

    stored.load_overload = load_overload


@cache
def _say_uncached() -> None:
    logging.getLogger("trajsim").warning(
        "There is no folder to keep compiled code in, so each run compiles it again; set NUMBA_CACHE_DIR to one."
    )


def kernel(function: Function) -> Function:
    """Compile a `function` that may allocate arrays."""
    return cast(Function, _Kernel(function))


def inline_kernel(function: Function) -> Function:
    """Compile a `function` that allocates nothing.

    It skips numba's reference counting, whose atomic updates make threads that share an array queue up. It is inlined
    into its callers, as a call would copy every field of every array in its arguments.
    """
    return cast(Function, _Kernel(function, _nrt=False, forceinline=True))


def thread_count() -> int:
    """Give the limit set by `thread_limit`, or else `NUMBA_NUM_THREADS`, or else the cores this process may use."""
    return _limit.get() or int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Within this block, the calling thread shares its work among so many `threads`."""
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def sums_in_order() -> Iterator[None]:
    """Within this block BLAS and OpenMP use one thread, as several would reorder their sums."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Finding them takes longer than a small fit, so it is done again only once more `modules` have been imported."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def in_parallel(work: Callable[[int, int], Result], count: int, *, least: int = 16) -> list[Result]:
    """Call `work(start, stop)` on threads for slices of `count` rows, and give the results in order.

    No slice has fewer than `least` rows, unless it is the only one.
    """
    threads = thread_count()
    pieces = min(4 * threads, count // least)
    if threads == 1 or pieces <= 1:
        return [work(0, count)]
    bounds = [count * piece // pieces for piece in range(pieces + 1)]
    with ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,)) as pool:  # they start none of their own
        return list(pool.map(work, bounds[:-1], bounds[1:]))


@inline_kernel
def keyed_uniform(key: int, draw: int) -> float:
    """Give the `draw`-th number in [0, 1) of the stream `key` (SplitMix64), whichever thread asks."""
    bits = np.uint64(key) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
