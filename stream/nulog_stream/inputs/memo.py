"""Remember what a pure function gave, in bounded memory."""

from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
# An estimate of what an entry holds besides its key's text.
_ENTRY_BYTES = 200


class Memo(dict[_Key, _Value]):
    """A hit is a plain `get`. When it is full it starts again, which costs only time."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self._room = self._max_bytes = max_bytes

    def put(self, key: _Key, value: _Value, size: int) -> _Value:
        self._room -= size + _ENTRY_BYTES
        if self._room < 0:
            self.clear()
            self._room = self._max_bytes
        else:
            self[key] = value
        return value
