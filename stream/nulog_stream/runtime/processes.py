"""Share work among cores, in processes that start as copies of this one."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context, parent_process
from typing import Any, TypeVar

from nulog_stream.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
# The one process that hands out the work and collects it keeps no more than this many busy.
_MOST_CORES = 8
_work: Callable[[Any], Any]


def usable_cores(wanted: int) -> int:
    """For 0, those that a container's limit leaves us. Only Linux can copy a process safely."""
    from joblib import cpu_count

    return (wanted or min(cpu_count(), _MOST_CORES)) if sys.platform == "linux" else 1


@contextmanager
def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], cores: int
) -> Iterator[Iterator[tuple[Item, Callable[[], Result]]]]:
    """Each item, with a call that waits for its result. Only the items and results are pickled."""
    if cores == 1:
        yield ((item, partial(work, item)) for item in items)
        return

    def begun() -> Iterator[tuple[Item, Callable[[], Result]]]:
        ahead: deque[tuple[Item, Callable[[], Result]]] = deque()
        for item in items:
            ahead.append((item, pool.submit(_do, item).result))
            if len(ahead) > cores:
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()

    pool = ProcessPoolExecutor(cores, get_context("fork"), _begin, (work,))
    try:
        yield begun()
    except BrokenExecutor:
        raise UserError(
            "one of our processes was killed: if memory ran out, lower input.cores"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # Ctrl-C is for the parent to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # PyTorch's threads were not copied, and it would wait for them.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
    os._exit(1)


def _do(item: object) -> Any:
    return _work(item)
