"""Turn words into the network's inputs. Every word has features, so there is no unknown token."""

import re
import struct
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from nulog_model.network.device import on_device
from nulog_model.text.shape import NUMBER, shape_bytes

PAD, CLS, MASK, _RARE = range(4)
_SPECIALS = 4
FEATURES = 8
# A word's row is its features, then the class that the generator should name, packed as int64.
Row = bytes
_pack = struct.Struct(f"{FEATURES + 1}q").pack
_PAD_ROW, _CLS_ROW = _pack(*[PAD] * (FEATURES + 1)), _pack(CLS, *[PAD] * FEATURES)

_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CHARACTER_KINDS = [
    (re.compile(pattern), kind)
    for pattern, kind in (
        (r"[a-z]+", "a"),
        (r"[A-Z]{2,}", "B"),
        (r"(?<!B)[AC-Z]", "A"),
        (r"[0-9]+", "9"),
        (rf"[^\x00-\x7f{NUMBER}]+", "u"),
        (r"(..)\1{2,}", r"\1\1"),
    )
]
_LONGEST_WORD = 80


def pieces_of(word: str) -> list[str]:
    """`maxHTTPRetry_count` has the pieces max, http, retry and count."""
    return [piece.lower() for piece in _PIECE.findall(word)]


class Featurizer:
    """Known pieces have embeddings of their own; affixes, forms and whole words are hashed."""

    def __init__(self, lexicon: Sequence[str], buckets: int, classes: int) -> None:
        self.lexicon = list(lexicon)
        self._known = {piece: _SPECIALS + buckets + n for n, piece in enumerate(lexicon)}
        self._buckets = buckets
        self._classes = classes
        self._cached_row = lru_cache(maxsize=1 << 16)(self._row)

    @staticmethod
    def embeddings(lexicon_size: int, buckets: int) -> int:
        return _SPECIALS + buckets + lexicon_size

    def rows(self, words: Sequence[str]) -> list[Row]:
        return [self._cached_row(word[:_LONGEST_WORD]) for word in words]

    def _row(self, word: str) -> Row:
        text = word.lstrip(" ")
        lower = text.lower()
        pieces = pieces_of(text)
        known = [self._known.get(piece, _RARE) for piece in pieces]
        form = text
        for pattern, kind in _CHARACTER_KINDS:
            form = pattern.sub(kind, form)
        makeup = min(len(pieces), 5), min(known.count(_RARE), 3), len(text).bit_length()
        return _pack(
            known[0] if known else self._hashed(f"bare {form[:8]}"),
            known[-1] if known else PAD,
            self._hashed(f"word {lower}"),
            self._hashed(f"prefix {lower[:3]}"),
            self._hashed(f"suffix {lower[-3:]}"),
            self._hashed(f"form {form if len(form) <= 6 else form[:4] + '~' + form[-2:]}"),
            self._hashed(f"makeup {makeup}"),
            self._hashed(f"marks {word != text} {sorted(set(form))}"),
            crc32(shape_bytes(NUMBER if NUMBER in text else lower)) % self._classes,
        )

    def _hashed(self, feature: str) -> int:
        return _SPECIALS + crc32(shape_bytes(feature)) % self._buckets


def stack(lines: Sequence[Sequence[Row]], device: torch.device) -> tuple[Tensor, Tensor]:
    """Features [lines, tokens, FEATURES] and classes [lines, tokens]. Token 0 is [CLS]."""
    longest = max(map(len, lines))
    padded = (_CLS_ROW + b"".join(rows) + _PAD_ROW * (longest - len(rows)) for rows in lines)
    batch = np.frombuffer(bytearray().join(padded), np.int64).reshape(len(lines), -1, FEATURES + 1)
    stacked = on_device(batch, device)
    return stacked[..., :FEATURES], stacked[..., FEATURES]


def masked(features: Tensor, where: Tensor) -> Tensor:
    """A copy of `features` with [MASK] wherever `where` [lines, tokens] is set."""
    mask = features.new_tensor([MASK] + [PAD] * (FEATURES - 1))
    return torch.where(where[..., None], mask, features)


def masked_at(features: Tensor, places: Tensor) -> Tensor:
    """The same for `places`, which number tokens through all lines."""
    where = features.new_zeros(features.shape[:2].numel(), dtype=torch.bool)
    return masked(features, where.index_fill_(0, places, True).view(features.shape[:2]))
