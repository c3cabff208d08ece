"""Ask the network about the words of many shapes at once."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nulog_model.device import Item, Result, shrinking
from nulog_model.features import Featurizer, masked, stack
from nulog_model.network import Network
from nulog_model.shape import NUMBER
from nulog_model.tokenizer import FIXED, is_plain_value, is_word

# Longer lines are read in windows, so that the cost stays linear in their length.
WINDOW = 96
_TOKENS_PER_PASS = 8192
# How many logits the head must give to a word that masked prediction names with certainty.
PREDICTION_WEIGHT = 2.0
CERTAIN = 20.0
# No number of variants outweighs this.
_NEVER = -1e6
# The word before `=` names a value. Only many variants of it make it one.
_KEY = -4.0
# Programs scale a size's unit with its amount, so it is part of the value unless it is predicted.
_SCALED_UNIT = PREDICTION_WEIGHT / 2
_SIZE_UNIT = re.compile(" [kKMGTP]i?B")


class Opinion(NamedTuple):
    """For each word of a shape: the head's logit for "parameter", and masked prediction's doubt.

    `predicted` is the probability that the generator gives to the word when it is masked. It is
    computed only where it can change the decision, and is 0 elsewhere.
    """

    logits: list[float]
    predicted: list[float]

    def scores(self) -> list[float]:
        """Positive for a parameter. NuLog's rule is in it: what is predicted is constant."""
        return [
            logit - PREDICTION_WEIGHT * predicted
            for logit, predicted in zip(self.logits, self.predicted, strict=True)
        ]


@dataclass(frozen=True)
class Judge:
    """The network, resident on its device, and the features that it was trained with."""

    network: Network
    featurizer: Featurizer

    @torch.inference_mode()
    def opinions(self, shapes: Sequence[Sequence[str]]) -> list[Opinion]:
        given = list(map(_settled_logits, shapes))
        parts = [
            (number, words[at : at + WINDOW], given[number][at : at + WINDOW])
            for number, words in enumerate(shapes)
            for at in range(0, len(words), WINDOW)
        ]
        lengths = [len(words) for _, words, _ in parts]
        answers = _in_batches(self._ask, [part[1:] for part in parts], lengths)
        opinions = [Opinion([], []) for _ in shapes]
        for at, (number, _, _) in enumerate(parts):
            opinions[number].logits.extend(answers[at].logits)
            opinions[number].predicted.extend(answers[at].predicted)
        return opinions

    @torch.inference_mode()
    def surprises(self, questions: Sequence[tuple[Sequence[str], int]]) -> list[float]:
        """For a shape and a place in it: minus the log probability of the word there, masked."""

        def ask(batch: Sequence[tuple[Sequence[str], int]]) -> list[float]:
            features, classes = self._stack([words for words, _ in batch])
            places = classes.new_tensor([1 + place for _, place in batch])
            wanted = classes.gather(1, places[:, None])[:, 0]
            logits = self._name_masked(features, places)
            return functional.cross_entropy(logits, wanted, reduction="none").tolist()

        windows = [(words[at - at % WINDOW :][:WINDOW], at % WINDOW) for words, at in questions]
        return _in_batches(ask, windows, [len(words) for words, _ in windows])

    @torch.inference_mode()
    def vectors(self, shapes: Sequence[Sequence[str]]) -> Tensor:
        """The [CLS] vector of each shape's first window: [shapes, width], on the device."""

        def ask(batch: Sequence[Sequence[str]]) -> list[Tensor]:
            return list(self.network.summarise(self._stack(batch)[0]))

        firsts = [words[:WINDOW] for words in shapes]
        if not firsts:
            return torch.zeros(0, self.network.architecture.width, device=self.network.device)
        return torch.stack(_in_batches(ask, firsts, list(map(len, firsts))))

    def _stack(self, shapes: Sequence[Sequence[str]]) -> tuple[Tensor, Tensor]:
        return stack([self.featurizer.rows(words) for words in shapes], self.network.device)

    def _ask(self, batch: Sequence[tuple[Sequence[str], list[float]]]) -> list[Opinion]:
        """The head supplies each logit that is given as 0."""
        lines, given = zip(*batch, strict=True)
        device = self.network.device
        features, classes = self._stack(lines)
        length = features.shape[1] - 1
        padded = [logits + [-CERTAIN] * (length - len(logits)) for logits in given]
        settled = torch.tensor(padded, device=device)
        logits = self.network.parameter_head(self.network(features))[:, 1:, 0]
        logits = torch.where(settled == 0, logits, settled)
        predicted = torch.zeros_like(logits)
        doubtful = ((logits > 0) & (logits < PREDICTION_WEIGHT)).nonzero()
        step = _TOKENS_PER_PASS // length
        for at in range(0, len(doubtful), step):
            rows, places = doubtful[at : at + step].unbind(1)
            named = self._name_masked(features[rows], places + 1).softmax(-1)
            predicted[rows, places] = named.gather(1, classes[rows, places + 1, None])[:, 0]
        return [
            Opinion(line_logits[: len(words)], line_predicted[: len(words)])
            for words, line_logits, line_predicted in zip(
                lines, logits.tolist(), predicted.tolist(), strict=True
            )
        ]

    def _name_masked(self, features: Tensor, places: Tensor) -> Tensor:
        """Mask one place in each line, and give the generator's logits [lines, classes]."""
        where = torch.arange(features.shape[1], device=features.device) == places[:, None]
        hidden = self.network(masked(features, where), for_generator=True)
        logits: Tensor = self.network.generator(hidden[where])
        return logits


def _settled_logits(words: Sequence[str]) -> list[float]:
    """The logit of each word that needs no network, and 0 for the others."""
    return list(map(_settled, ["", *words], words, [*words[1:], ""]))


def _settled(previous: str, word: str, following: str) -> float:
    if word.endswith(FIXED):
        return _NEVER
    if is_plain_value(word.lstrip(" ")):
        return CERTAIN
    if not is_word(word):
        return -CERTAIN
    if following == "=" and previous != "=":
        return _KEY
    return _SCALED_UNIT if previous.endswith(NUMBER) and _SIZE_UNIT.fullmatch(word) else 0.0


def _in_batches(
    work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], lengths: Sequence[int]
) -> list[Result]:
    results: dict[int, Result] = {}
    for batch in _batches(lengths):
        results.update(zip(batch, shrinking(work, [items[at] for at in batch]), strict=True))
    return [results[at] for at in range(len(items))]


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Indices in batches of like length, so that little time goes to padding."""
    batch: list[int] = []
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        too_many = (len(batch) + 1) * lengths[at] > _TOKENS_PER_PASS
        if batch and (too_many or (len(batch) >= 32 and lengths[at] > 1.25 * lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(at)
    if batch:
        yield batch
