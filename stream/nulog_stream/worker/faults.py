"""Tell an error of ours on some value from one that any value would meet, such as a lost GPU."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import choices

from nulog_stream.kafka.messages import Headers, Received

OUR_ERROR = "an error in nulog-stream"
# Converts the messages on their own, and gives the error that it met.
Attempt = Callable[[Sequence[Received]], Exception | None]


@dataclass
class _Probe:
    value: bytes | None
    topic: str = ""
    partition: int = 0
    offset: int = 0
    timestamp: int = 0
    key: bytes | None = None
    headers: Headers = ()


def fails_on_anything(attempt: Attempt) -> bool:
    """The probe is new to the memo, so it needs the network."""
    word = "".join(choices("ghijklmnopqrstuvwxyz", k=12))
    return attempt([_Probe(f"probing with {word} for a fault".encode())]) is not None


def culprits(messages: Sequence[Received], attempt: Attempt) -> dict[int, str]:
    """By offset, the reason to refuse each message that fails. It quotes nothing of the message."""
    if not (error := attempt(messages)):
        return {}
    middle = len(messages) // 2
    if middle and (
        found := culprits(messages[:middle], attempt) | culprits(messages[middle:], attempt)
    ):
        return found
    # It fails only after certain others, as a trace's line may.
    last = bisect_left(
        range(len(messages) - 1), True, key=lambda index: bool(attempt(messages[: index + 1]))
    )
    return {messages[last].offset: f"{OUR_ERROR}: {type(error).__name__}"}
