"""Give freed memory back to the system."""

import contextlib
import ctypes
import sys


def release_memory() -> None:
    """On Linux, what one thread has freed stays with that thread, and adds to the peak of whatever runs next."""
    if sys.platform == "linux":
        with contextlib.suppress(AttributeError):  # only glibc has this, or needs it
            ctypes.CDLL(None).malloc_trim(0)
