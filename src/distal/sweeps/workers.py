"""Gets the driver's own function to an executor's workers.

A pickle only names a function. A spawned process imports that name anew, and a worker may have
imported it long ago, so it can be missing, or have other code and values than the driver's. Each
worker therefore checks what it has; if that differs, the function is sent whole.
"""

import functools
import pickle
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from queue import SimpleQueue
from typing import Any

import cloudpickle

from distal.errors import ArgumentError
from distal.sweeps.batches import Batch, Function, Outcome, run_batch, summary
from distal.sweeps.fingerprint import MAIN, Fingerprint, label
from distal.sweeps.origins import release

_BROKEN = (
    "A worker process died: it ran out of memory, or could not start. A process pool needs a "
    'script that is a file, with the sweep under `if __name__ == "__main__":`.'
)
_REMEDY = (
    "Restart the workers with the driver's code, and pass such values as settings; or, if the "
    "results would be the same, give the sweep a version=."
)


class _Differs(Exception):
    """A worker lacks the function, or has another."""


class _Parcel:
    """It is packed only if the executor sends it to another process."""

    def __init__(self, function: Function, pack: Callable[[], tuple[Any, ...]]) -> None:
        self._function, self._pack = function, functools.cache(pack)
        self._token = secrets.token_hex(8)

    def __call__(self) -> Function:
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpacked within the task, since an error while unpickling would kill the worker.
        return functools.partial, (_unpacked, self._token, *self._pack())


def initializer(pool: Any) -> list[Any]:
    """What a standard pool runs in each worker first. It has no public way of telling."""
    function = getattr(pool, "_initializer", None)
    return [(function, pool._initargs)] if function else []


def outcomes(
    pool: Any, function: Function, batches: Iterable[Batch], trusting: bool
) -> Iterator[tuple[Batch, Outcome]]:
    """As they finish. With `trusting`, the workers' own copies of the user's modules will do."""
    parcels = _parcels(function, trusting, only_code=bool(initializer(pool)))
    waiting: dict[Future[Outcome], tuple[Batch, _Parcel]] = {}
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()

    def submit(batch: Batch, parcel: _Parcel) -> None:
        try:
            future = pool.submit(_work, parcel, batch)
        except BrokenExecutor as error:
            (future := Future()).set_exception(error)
        waiting[future] = batch, parcel
        future.add_done_callback(finished.put)

    try:
        for batch in batches:
            submit(batch, parcels[0])
        while waiting:
            batch, parcel = waiting.pop(future := finished.get())
            try:
                outcome = future.result()
            except _Differs as error:
                if parcel is parcels[1]:
                    raise ArgumentError(f"{error} {_REMEDY}") from None
                submit(batch, parcels[1])
                continue
            except ArgumentError:
                raise
            # The function's own errors are in the outcome, so this is a worker or a transfer.
            except Exception as error:
                outcome, advice = Outcome(), _BROKEN if isinstance(error, BrokenExecutor) else ""
                outcome.fail(batch.members, advice or summary(error))
                outcome.first_traceback += advice
            yield batch, outcome
    finally:
        for future in waiting:
            future.cancel()


def _parcels(function: Function, trusting: bool, only_code: bool) -> tuple[_Parcel, _Parcel]:
    """By name, and whole."""
    try:
        own = Fingerprint(function)
    # It reaches something that cannot be compared.
    except ArgumentError:
        own = Fingerprint(None)
    expected = {
        label(each): each.digest
        for each in own.variables
        if not each.is_scratch
        and (each.is_code or not only_code)
        and (each.module == MAIN or not trusting)
    }
    distal = None if trusting else release("distal")
    modules = [] if trusting else [m for m in own.modules() if m is not sys.modules[MAIN]]

    def by_name() -> tuple[Any, ...]:
        try:
            return pickle.dumps(function), tuple(expected.items()), distal, False
        except (pickle.PicklingError, AttributeError, TypeError):
            return whole()

    @functools.cache
    def whole() -> tuple[Any, ...]:
        return _by_value(function, modules), tuple(expected.items()), distal, True

    return _Parcel(function, by_name), _Parcel(function, whole)


def _by_value(function: Function, modules: list[Any]) -> bytes | str:
    """The pickle, or why there is none."""
    added = [m for m in modules if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(function))
    except Exception as error:
        return summary(error)
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


@functools.lru_cache(1)
def _unpacked(
    token: str, content: bytes | str, expected: Any, distal: str | None, is_whole: bool
) -> Function:
    """Once for each sweep, which `token` names."""
    if distal not in (None, release("distal")):
        raise _Differs("A worker has another version of distal than the driver.")
    if isinstance(content, str):
        raise _Differs(
            f"A worker lacks the swept function as the driver has it, and it cannot be sent "
            f"({content}). Define it at the top of a module that the workers can import."
        )
    try:
        function: Function = pickle.loads(content)
        found = Fingerprint(function).variables if expected else []
    except Exception as error:
        raise _Differs(f"A worker cannot load the swept function ({summary(error)}).") from None
    hashes = {label(each): each.digest for each in found}
    if is_whole:
        # What came in the parcel is the driver's. Only what the function itself imports is not.
        imported = {label(each) for each in found if each.is_imported and each.module != MAIN}
        expected = [(name, value) for name, value in expected if name in imported]
    if name := next((name for name, value in expected if hashes.get(name) != value), None):
        raise _Differs(f"A worker has another {name} than the driver.")
    return function


def _work(parcel: Callable[[], Function], batch: Batch) -> Outcome:
    return run_batch(parcel(), batch, threads=1)
