"""The Dask side of `worker_pool`."""

import logging
import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

import trajsim
from trajsim._support.compiled import thread_limit
from trajsim._support.errors import TrajsimError
from trajsim._support.progress import log

_RECOUNT_S = 2.0
_SAME_EVERYWHERE = "install the same trajsim and Dask there as here"


class _PickledJob:
    """A pickled way to prepare a job. Each worker prepares it once, and passes on only the bytes."""

    def __init__(self, packed: bytes, version: str) -> None:
        self._packed = packed
        self._version = version
        self._lock = threading.Lock()
        self._job: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _PickledJob, (self._packed, self._version)

    def run(self, shard: bytes) -> Any:
        """Run the job on a pickled `shard`, on one thread, and give its result."""
        if self._version != trajsim.__version__:
            raise TrajsimError(f"A worker has trajsim {trajsim.__version__}, not {self._version}; {_SAME_EVERYWHERE}.")
        with self._lock:
            try:
                self._job = self._job or pickle.loads(self._packed)()
            except TrajsimError as error:
                raise TrajsimError(f"On a worker: {error}") from None
        with thread_limit(1):
            return self._job(pickle.loads(shard))


class Cluster:
    """A Dask `client` whose workers run the job that `prepare` makes."""

    def __init__(self, client: Any, prepare: Callable[[], Any]) -> None:
        self._client = client
        self._threads = 1
        self._counted = -_RECOUNT_S
        # As a task and not as scattered data, so that the scheduler can make it again when its workers have died.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._pickled_job = client.submit(_PickledJob, pickle.dumps(prepare), trajsim.__version__, pure=False)

    def submit(self, shard: Any) -> "_Pending":
        """Start the job on `shard`. It is sent as bytes, since Dask would look for tasks inside a tuple."""
        return _Pending(self, self._client.submit(_PickledJob.run, self._pickled_job, pickle.dumps(shard), pure=False))

    def threads(self) -> int:
        """Give the number of the workers' threads, or 1. They come and go, so they are counted again now and then."""
        if time.monotonic() > self._counted + _RECOUNT_S:
            had = self._threads
            self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
            if had and not self._threads:
                log.info("The scheduler has no worker; waiting for one (`dask worker ADDRESS`).")
        return max(self._threads, 1)


class _Pending(NamedTuple):
    cluster: Cluster
    future: Any

    def result(self) -> Any:
        """Wait for the result. Workers are counted meanwhile, so that the user hears when the last one has gone."""
        patience_s = _RECOUNT_S
        while True:
            try:
                return self.future.result(patience_s)
            except TimeoutError:
                if self.future.status == "error":
                    raise
                self.cluster.threads()
                patience_s *= 2  # the time limit covers the transfer too, which may be slow


@contextmanager
def connected(address: str, prepare: Callable[[], Any]) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at `address`, and give a cluster for the job that `prepare` makes.

    Within the block, the cluster's own failures are each one sentence, in place of Dask's log of them.
    """
    if not isinstance(address, str):
        raise TrajsimError("The scheduler is named by its address; for a Dask client, give client.scheduler.address.")
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise TrajsimError("`scheduler` needs Dask; run `pip install 'dask[distributed]'`.") from None

    class ClosingClient(Client):  # type: ignore[misc]
        """A client that closes when it can't connect.

        Left to the garbage collector, its thread lives on, and its closing can deadlock with the next client's start.
        """

        def start(self, **options: Any) -> None:
            try:
                super().start(**options)
            except BaseException:
                self.close()
                raise

    try:
        client = ClosingClient(address, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise TrajsimError(
            f"No Dask scheduler was reached at {address!r} ({cause}); give the address that `dask scheduler` prints."
        ) from None
    dask_log = logging.getLogger("distributed.client")
    silence = logging.Filter("trajsim")
    dask_log.addFilter(silence)
    try:
        yield Cluster(client, prepare)
    except KilledWorker:
        raise TrajsimError(
            f"Workers keep dying on one shard; give them more memory, or see their logs and {_SAME_EVERYWHERE}."
        ) from None
    except (CancelledError, CommClosedError):
        raise TrajsimError(f"The scheduler at {address} went away; start it, and run the command again.") from None
    finally:
        if not sys.is_finalizing():  # by then Dask's thread has stopped, and would never answer
            client.close()
        dask_log.removeFilter(silence)
