"""The Dask side of `workers`."""

import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import trajsim
from trajsim.compiled import thread_limit
from trajsim.errors import TrajsimError
from trajsim.progress import log

_RECOUNT_S = 2.0
_SAME_EVERYWHERE = "install the same trajsim and Dask there as here"


class _Parcel:
    """A pickled way to prepare a job. Each worker opens it once, and passes on only the bytes."""

    def __init__(self, packed: bytes, version: str) -> None:
        self._packed, self._version, self._lock = packed, version, threading.Lock()
        self._job: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._packed, self._version)

    def run(self, shard: bytes) -> Any:
        if self._version != trajsim.__version__:
            raise TrajsimError(f"A worker has trajsim {trajsim.__version__}, not {self._version}; {_SAME_EVERYWHERE}.")
        with self._lock:
            job = self._job = self._job or pickle.loads(self._packed)()
        with thread_limit(1):
            return job(pickle.loads(shard))


class Cluster:
    def __init__(self, client: Any, prepare: Callable[[], Any]) -> None:
        self._client, self._threads, self._counted = client, 0, -_RECOUNT_S
        # As a task and not as scattered data, so that the scheduler can make it again when its workers have died.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._parcel = client.submit(_Parcel, pickle.dumps(prepare), trajsim.__version__, pure=False)

    def submit(self, shard: Any) -> Any:
        """The shard goes as bytes, since Dask would look for tasks inside a tuple."""
        return self._client.submit(_Parcel.run, self._parcel, pickle.dumps(shard), pure=False)

    def threads(self) -> int:
        """Workers come and go, so they are counted again now and then."""
        if time.monotonic() > self._counted + _RECOUNT_S:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._threads, 1)


@contextmanager
def connected(address: str, prepare: Callable[[], Any]) -> Iterator[Cluster]:
    """Within this block, the cluster's own failures are each one sentence."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise TrajsimError("--scheduler needs Dask; run `pip install 'dask[distributed]'`.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, TypeError, ValueError):
        raise TrajsimError(
            f"No Dask scheduler answers at {address!r}; start one with `dask scheduler`, and give the address that it "
            "prints, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        if not client.nthreads():
            log.info("The scheduler has no worker yet; waiting for one (`dask worker %s`).", address)
        yield Cluster(client, prepare)
    except KilledWorker:
        raise TrajsimError(
            f"Workers keep dying on one shard; give them more memory, or see their logs and {_SAME_EVERYWHERE}."
        ) from None
    except (CancelledError, CommClosedError):
        raise TrajsimError(f"The scheduler at {address} went away; start it, and run the command again.") from None
    finally:
        client.close()
