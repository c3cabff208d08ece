"""Ask the network about the words of many shapes at once.

Only features go to the device, and only one number for each question comes back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import exp

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nulog_model.network.batching import in_batches
from nulog_model.network.device import on_device
from nulog_model.network.features import Featurizer, masked_at, stack
from nulog_model.network.transformer import Network
from nulog_model.text.shape import NUMBER
from nulog_model.text.tokenizer import FIXED, is_plain_value, is_word

Words = Sequence[str]

# Longer lines are read in windows, so that the cost stays linear in their length.
WINDOW = 96
# How many logits the head must give to a word that masked prediction names with certainty.
PREDICTION_WEIGHT = 2.0
CERTAIN = 20.0
# No number of variants outweighs this.
_NEVER = -1e6
# The word before `=` names a value. Only many variants of it make it one.
_KEY = -4.0
# Programs scale a size's unit with its amount, so it is part of the value unless it is predicted.
_SCALED_UNIT = PREDICTION_WEIGHT / 2
_SIZE_UNITS = frozenset(f" {scale}{binary}B" for scale in "kKMGTP" for binary in ("", "i"))


@dataclass(frozen=True)
class Judge:
    """The network, resident on its device, and the features that it was trained with."""

    network: Network
    featurizer: Featurizer

    @torch.inference_mode()
    def logits(self, shapes: Sequence[Words]) -> list[list[float]]:
        """For each word, the head's logit for "parameter", unless a rule settles it."""

        def ask(batch: Sequence[tuple[int, int, list[int]]]) -> list[None]:
            features, _ = self._stack([shapes[n][start : start + WINDOW] for n, start, _ in batch])
            rows = range(1, features.shape[:2].numel(), features.shape[1])
            flat = [
                row + index
                for row, (_, _, asked) in zip(rows, batch, strict=True)
                for index in asked
            ]
            hidden = self.network(features, asked=on_device(np.array(flat), features.device))
            answers = iter(self.network.parameter_head(hidden)[:, 0].tolist())
            for number, start, asked in batch:
                for index in asked:
                    logits[number][start + index] = next(answers)
            return [None] * len(batch)

        alone = {word: _settled_alone(word) for word in set(chain.from_iterable(shapes))}
        logits = [_settled_logits(words, alone) for words in shapes]
        windows = [
            (number, start, asked)
            for number, settled in enumerate(logits)
            for start in range(0, len(settled), WINDOW)
            if (
                asked := [
                    index
                    for index, logit in enumerate(settled[start : start + WINDOW])
                    if not logit
                ]
            )
        ]
        lengths = [min(len(shapes[number]) - start, WINDOW) for number, start, _ in windows]
        in_batches(ask, windows, lengths, self.network.device)
        return logits

    def scores(self, shapes: Sequence[Words], logits: Sequence[list[float]]) -> list[list[float]]:
        """Positive for a parameter. NuLog's rule is in it: what is predicted is constant.

        Only the words whose prediction can change the decision are masked.
        """
        doubtful = [
            (number, index)
            for number, line in enumerate(logits)
            for index, logit in enumerate(line)
            if 0 < logit < PREDICTION_WEIGHT
        ]
        surprises = self.surprises([(shapes[number], index) for number, index in doubtful])
        scores = list(map(list, logits))
        for (number, index), surprise in zip(doubtful, surprises, strict=True):
            scores[number][index] -= PREDICTION_WEIGHT * exp(-surprise)
        return scores

    @torch.inference_mode()
    def surprises(self, questions: Sequence[tuple[Words, int]]) -> list[float]:
        """For a shape and a place in it: minus the log probability of the word there, masked."""

        def ask(batch: Sequence[tuple[Words, int]]) -> list[float]:
            features, classes = self._stack([words for words, _ in batch])
            flat = [row * features.shape[1] + 1 + index for row, (_, index) in enumerate(batch)]
            places = on_device(np.array(flat), features.device)
            hidden = self.network(masked_at(features, places), asked=places, for_generator=True)
            named, wanted = self.network.generator(hidden), classes.flatten()[places]
            return functional.cross_entropy(named, wanted, reduction="none").tolist()

        windows = [
            (words[index - index % WINDOW :][:WINDOW], index % WINDOW) for words, index in questions
        ]
        return in_batches(ask, windows, [len(words) for words, _ in windows], self.network.device)

    @torch.inference_mode()
    def vectors(self, shapes: Sequence[Words]) -> Tensor:
        """The [CLS] vector of each shape's first window: [shapes, width], on the device."""

        def ask(batch: Sequence[Words]) -> list[Tensor]:
            return list(self.network.summarise(self._stack(batch)[0]))

        firsts, device = [words[:WINDOW] for words in shapes], self.network.device
        if not firsts:
            return torch.zeros(0, self.network.architecture.width, device=device)
        return torch.stack(in_batches(ask, firsts, list(map(len, firsts)), device))

    def _stack(self, shapes: Sequence[Words]) -> tuple[Tensor, Tensor]:
        return stack([self.featurizer.rows(words) for words in shapes], self.network.device)


def _settled_logits(words: Words, alone: dict[str, float]) -> list[float]:
    """The logit of each word that needs no network, and 0 for the others."""
    logits = list(map(alone.__getitem__, words))
    if "=" not in words and _SIZE_UNITS.isdisjoint(words):
        return logits
    for index, word in enumerate(words):
        if not logits[index]:
            previous = words[index - 1] if index else ""
            if previous != "=" and index + 1 < len(words) and words[index + 1] == "=":
                logits[index] = _KEY
            elif word in _SIZE_UNITS and previous.endswith(NUMBER):
                logits[index] = _SCALED_UNIT
    return logits


def _settled_alone(word: str) -> float:
    if word.endswith(FIXED):
        return _NEVER
    if is_plain_value(word):
        return CERTAIN
    return 0.0 if is_word(word) else -CERTAIN
