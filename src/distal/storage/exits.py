"""Last writes, however the process ends short of being killed."""

import atexit
import multiprocessing
import multiprocessing.util
import signal
import sys
import threading
import weakref
from collections.abc import Callable


def at_the_end_of(owner: object, action: Callable[[], None]) -> None:
    """Call `action` once: when `owner` is dropped, or when this process exits."""
    once = weakref.finalize(owner, action)
    # Exit handlers run last first, so this one runs before those of the libraries imported so far.
    atexit.register(once)
    if multiprocessing.parent_process() is None:
        return
    # The children of multiprocessing run no exit handlers, only these.
    multiprocessing.util.Finalize(owner, once, exitpriority=0)
    # Leaving `with Pool()` terminates its workers, even when all of them have done their work.
    if (
        multiprocessing.current_process().daemon
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    ):
        signal.signal(signal.SIGTERM, _exit_in_order)


def _exit_in_order(number: int, _: object) -> None:
    if not multiprocessing.util.is_exiting():
        raise SystemExit(128 + number)


def is_crashing() -> bool:
    """Whether an exception that nothing caught, Ctrl-C included, is what ends the script."""
    return hasattr(sys, "last_value") and not threading.main_thread().is_alive()
