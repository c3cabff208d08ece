"""Rejoin what a file holds in pieces: pretty-printed JSON, and lines split for length."""

import re
from typing import Any

from nulog_stream.inputs import exact_json
from nulog_stream.inputs.layer import RefusedError
from nulog_stream.records import MAX_LINE_BYTES, MAX_VALUE_BYTES

# A line's number and text.
Numbered = tuple[int, str]

_CRI = re.compile(r"(\d{4}-\S{15,31} (stdout|stderr) )([FP])(?: |$)")
_DOCKER = '{"log":"'
DOCKER_SPLITS_AT = 16 << 10
_MOST_PIECES = 256


class Pieces:
    """`add` gives the lines that are whole. `flush` gives what is left, as it is."""

    def __init__(self) -> None:
        self._document: list[Numbered] = []
        self._document_size = 0
        # By stream: the first piece's number and header, and the text so far.
        self._partial: dict[str, tuple[int, str, list[str]]] = {}

    @property
    def is_waiting(self) -> bool:
        return bool(self._document or self._partial)

    def add(self, number: int, line: str) -> list[Numbered]:
        if self._document or line == "{":
            return self._add_to_document(number, line)
        if line.startswith(_DOCKER):
            if self._partial or len(line) > DOCKER_SPLITS_AT:
                return self._add_docker(number, line)
        elif (found := _CRI.match(line)) and (found[3] == "P" or found[2] in self._partial):
            return self._add_piece(
                number, found[2], found[1] + "F ", line[found.end() :], found[3] == "F"
            )
        return [(number, line)]

    def flush(self) -> list[Numbered]:
        left, self._document, self._document_size = self._document, [], 0
        return sorted([*left, *map(self._whole, list(self._partial))])

    def _add_to_document(self, number: int, line: str) -> list[Numbered]:
        self._document.append((number, line))
        self._document_size += len(line) + 1
        goes_on = len(self._document) == 1 or line[:1] in ' \t"'
        if goes_on and self._document_size <= MAX_VALUE_BYTES:
            return []
        lines, self._document, self._document_size = self._document, [], 0
        text = "\n".join(text for _, text in lines)
        return [(lines[0][0], text)] if _loaded(text) is not None else lines

    def _add_docker(self, number: int, line: str) -> list[Numbered]:
        data = _loaded(line)
        if not data or not isinstance(text := data.pop("log"), str):
            return [(number, line)]
        header = exact_json.dumps(data).decode()
        return self._add_piece(number, str(data.get("stream")), header, text, text.endswith("\n"))

    def _add_piece(
        self, number: int, stream: str, header: str, text: str, is_last: bool
    ) -> list[Numbered]:
        _, _, texts = self._partial.setdefault(stream, (number, header, []))
        texts.append(text)
        is_full = len(texts) > _MOST_PIECES or sum(map(len, texts)) > MAX_LINE_BYTES // 2
        return [self._whole(stream)] if is_last or is_full else []

    def _whole(self, stream: str) -> Numbered:
        number, header, texts = self._partial.pop(stream)
        text = "".join(texts)
        if header.startswith("{"):
            return number, exact_json.dumps({"log": text, **exact_json.loads(header)}).decode()
        return number, header + text


def is_piece(line: str) -> bool:
    return (found := _CRI.match(line)) is not None and found[3] == "P"


def _loaded(text: str) -> Any:
    try:
        return exact_json.loads(text)
    except RefusedError:
        return None
