"""Keep Python's cycle collector from walking PyTorch's objects again and again, for nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Python's default is 700. A batch makes thousands of objects and no cycles.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def no_collection() -> Iterator[None]:
    """For bounded work that keeps most of the objects that it makes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def lasting_objects() -> Iterator[None]:
    """No collection looks at what exists by its end, not even the one at exit."""
    with no_collection():
        try:
            yield
        finally:
            gc.freeze()
