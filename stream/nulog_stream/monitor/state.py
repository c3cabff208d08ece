"""All that the monitor knows besides the counts themselves. A checkpoint holds it."""

from dataclasses import dataclass, field

from nulog_stream.monitor.ledger import Ledger


@dataclass(slots=True)
class Known:
    """One template. Windows are numbered from the epoch."""

    text: str = ""
    # When a worker last sent the text, in milliseconds.
    described: int = 0
    # Whether the catalog lacked it when it was first seen.
    draft: bool = False
    # The first and the last window that it was heard in. A late line is heard when it arrives.
    first: int | None = None
    last: int = 0
    first_model: str = ""
    last_model: str = ""
    last_late: int = 0
    # No spike is reported up to this window.
    muted_to: int = 0
    silent: bool = False


@dataclass
class State:
    ledger: Ledger = field(default_factory=Ledger)
    templates: dict[str, Known] = field(default_factory=dict)
    # The next window to judge, and the first of the history that has no holes.
    frontier: int = 0
    whole_from: int = 0
    # The last window with more new templates than get an alert.
    flooded: int = 0
    model: str = ""
    lines: int = 0
    # When a worker last reported, in milliseconds.
    heard: int = 0
