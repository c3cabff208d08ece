"""Share work among cores, in processes that start as copies of this one."""

import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from nulog_stream.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
# The one process that hands out the work and collects it keeps no more than this many busy.
_MOST_CORES = 8


def usable_cores(wanted: int) -> int:
    """For 0, those that a container's limit leaves us. Only Linux can copy a process safely."""
    from joblib import cpu_count

    return (wanted or min(cpu_count(), _MOST_CORES)) if sys.platform == "linux" else 1


@contextmanager
def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], cores: int
) -> Iterator[Iterator[tuple[Item, Callable[[], Result]]]]:
    """Each item, with a call that gives its result. Only the items and results are pickled.

    Each process has a pipe of its own, so that either side notices at once when the other is gone.
    `ProcessPoolExecutor` hangs if one dies while it sends a result.
    """
    if cores == 1:
        yield ((item, partial(work, item)) for item in items)
        return
    context, pipes, copies = get_context("fork"), list[Connection](), []
    try:
        for _ in range(cores):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            with theirs:
                (copy := context.Process(target=_serve, args=(work, theirs, pipes))).start()
            copies.append(copy)
        yield _handed_out(items, pipes)
    finally:
        for copy in copies:
            copy.kill()
            copy.join()


def _handed_out(
    items: Iterable[Item], pipes: list[Connection]
) -> Iterator[tuple[Item, Callable[[], Any]]]:
    idle, busy = list(pipes), deque[tuple[Item, Connection]]()

    def collect() -> tuple[Item, Callable[[], Any]]:
        item, pipe = busy.popleft()
        with _explained():
            result = pipe.recv()
        idle.append(pipe)
        return item, lambda: result

    for item in items:
        # A process gets its next item before its last result is put to use.
        done = None if idle else collect()
        busy.append((item, pipe := idle.pop()))
        with _explained():
            pipe.send(item)
        if done:
            yield done
    while busy:
        yield collect()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise UserError(
            "one of our processes stopped: if memory ran out, lower input.cores"
        ) from None


def _serve(work: Callable[[Any], Any], pipe: Connection, parents_ends: list[Connection]) -> None:
    for end in parents_ends:
        end.close()
    # Ctrl-C is for the parent to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # PyTorch's threads were not copied, and it would wait for them.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work(pipe.recv()))
