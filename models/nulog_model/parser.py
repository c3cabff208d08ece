"""The Python API: lines in, templates and parameters out."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nulog_model.anomalies.head import train_head
from nulog_model.anomalies.novelty import novelties
from nulog_model.anomalies.scores import Scores
from nulog_model.batch import NO_SPANS, Key, ParsedBatch, Verdict
from nulog_model.bundle import Bundle, Layouts
from nulog_model.decision import Decision, decide, parameter_bytes
from nulog_model.errors import ModelError
from nulog_model.memo import Memo
from nulog_model.network.device import resolve_device
from nulog_model.network.training import Progress
from nulog_model.templates.catalog import Catalog
from nulog_model.templates.pattern import Pattern, text_of
from nulog_model.templates.pins import Pin
from nulog_model.text.shape import Folded, shape_text
from nulog_model.text.tokenizer import tokenize, words_of_shape
from nulog_model.text.wildcard import WILDCARD
from nulog_model.training.learning import learn
from nulog_model.training.sample import Sample, SampledLine

MEMO_BYTES = 128 << 20


class Parsed(NamedTuple):
    template: str
    template_id: str
    params: list[str]
    param_names: tuple[str, ...]
    novelty: float
    anomaly: float | None


class Parser:
    """One model version, resident on its device. Use it from one thread at a time.

    A new parser holds the pre-trained base model. `parse` never learns; the methods that
    return the parser make another version.
    """

    def __init__(
        self, device: str = "auto", *, bundle: Bundle | None = None, memo_bytes: int = MEMO_BYTES
    ) -> None:
        self._memo_bytes = memo_bytes
        self._adopt(bundle or Bundle.base(resolve_device(device)))

    @property
    def version(self) -> str:
        return self.bundle.version

    @property
    def catalog(self) -> Catalog:
        return self.bundle.catalog

    @property
    def unmatched_pins(self) -> list[str]:
        """The pinned templates that no line has got from this parser."""
        return [pin.text for pin in self.pins if not pin.has_matched]

    def fit(
        self,
        lines: Iterable[str] | Sample[str],
        progress: Progress = lambda *_: None,
        *,
        service: str | None = None,
        least_lines: int = 1,
    ) -> Self:
        """Learn from a bounded sample of `lines`. Known templates keep their ids.

        A new template is catalogued only if it has `least_lines` lines. With `service`, it
        serves that service's lines alone.
        """
        if isinstance(lines, Sample) and not service:
            sample = lines
        else:
            texts = lines.lines() if isinstance(lines, Sample) else _not_one_string(lines)
            sample = Sample[str].of(
                map(SampledLine.of, texts, repeat(service)) if service else texts
            )
        self._adopt(learn(self.bundle, sample, progress, least_lines))
        return self

    def fit_anomalies(self, lines: Iterable[str], alerts: Iterable[bool]) -> Self:
        """Train a new anomaly head on lines and whether each is an alert. Templates stay."""
        shapes = Folded(list(_not_one_string(lines))).shapes
        head = train_head(self.bundle.judge, self.bundle.tokenizer, shapes, list(alerts))
        self._adopt(replace(self.bundle, anomaly_head=head, head_reader=None))
        return self

    def pin(self, templates: Iterable[str]) -> Self:
        """Make these the pinned templates. The first that matches a line wins over all else."""
        pins = tuple(Pin(text).text for text in _not_one_string(templates))
        if pins != self.bundle.pins:
            self._adopt(replace(self.bundle, pins=pins))
        return self

    def keep_layouts(self, layouts: Layouts) -> Self:
        """Make header layouts part of this version."""
        self._adopt(replace(self.bundle, layouts=layouts))
        return self

    def parse(self, lines: Iterable[str], service: str | None = None) -> list[Parsed]:
        texts = list(_not_one_string(lines))
        batch = self.parse_batch(texts, [service] * len(texts))
        return [
            Parsed(
                verdict.template.text,
                verdict.template.id,
                params,
                verdict.template.param_names,
                *verdict.scores,
            )
            for verdict, params in zip(batch.verdicts, batch.params(), strict=True)
        ]

    def embed(self, lines: Iterable[str]) -> NDArray[np.float32]:
        """Each line's [CLS] vector. They have unit length, so a dot product is a similarity.

        A template can be given as a line.
        """
        shapes = Folded([line.replace(WILDCARD, "0") for line in _not_one_string(lines)]).shapes
        rows = {shape: row for row, shape in enumerate(dict.fromkeys(shapes))}
        words = [words_of_shape(shape, self.bundle.tokenizer) for shape in rows]
        vectors = self.bundle.judge.vectors(words).cpu().numpy()
        return vectors.take([rows[shape] for shape in shapes], axis=0)

    def parse_batch(
        self, lines: Sequence[str], services: Iterable[str | None] | None = None
    ) -> ParsedBatch:
        folded = Folded(lines)
        keys = list(
            zip(repeat(None) if services is None else services, folded.shapes, strict=False)
        )
        verdicts, decided = self._memo.recall_all(keys, self._decide)
        batch = ParsedBatch(verdicts, folded, keys, decided)
        for index, verdict in enumerate(verdicts if self.pins else ()):
            for pin in verdict.pins:
                if (pinned := pin.params(lines[index])) is not None:
                    batch.overrule(index, pin.template, pinned)
                    pin.has_matched = True
                    break
        return batch

    def shapes_in_use(self, count: int) -> list[Key]:
        """Up to `count` remembered shapes, the common ones early. Another thread may ask."""
        return list(islice(self._memo.copy(), count))

    def remember(self, shapes: Sequence[Key]) -> None:
        """Decide shapes ahead of their lines."""
        self._memo.recall_all(shapes, self._decide)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file. A reader sees the old file or the new, never a part."""
        path = Path(path)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            partial.write_bytes(self.bundle.to_bytes())
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise ModelError(f"cannot write the model {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Raises `ModelError` if the file is missing, damaged or from a newer release."""
        resolved = resolve_device(device)
        try:
            return cls(bundle=Bundle.from_bytes(Path(path).read_bytes(), resolved))
        except (OSError, ModelError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ModelError(f"cannot load the model {path}: {cause}") from None

    def _adopt(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.pins = [Pin(text) for text in bundle.pins]
        self._memo: Memo[Key, Verdict] = Memo(
            self._memo_bytes * 15 // 16, lambda key: _entry_bytes(key[1])
        )
        # Many new shapes can share one drafted template.
        self._novelties: Memo[Pattern, float] = Memo(self._memo_bytes // 16, _pattern_bytes)

    def _decide(self, keys: list[Key]) -> list[Verdict]:
        shapes, bundle = [shape for _, shape in keys], self.bundle
        tokens = [tokenize(shape_text(shape), bundle.tokenizer) for shape in shapes]
        words = [found.words for found in tokens]
        decisions = decide(words, [name or "" for name, _ in keys], self.catalog, bundle.judge)
        anomalies: Sequence[float | None] = [None] * len(shapes)
        if bundle.anomaly_head:
            if reader := bundle.head_reader:
                words = [words_of_shape(shape, reader.tokenizer) for shape in shapes]
            anomalies = bundle.anomaly_head.scores((reader or bundle).judge, words)
        scores = map(Scores, self._novelty(decisions), anomalies)
        return [
            Verdict(
                decision.template,
                next(scores),
                parameter_bytes(decision, found) or NO_SPANS,
                decision.entry is None and bool(found.words),
                tuple(pin for pin in self.pins if pin.may_match(shape)),
            )
            for shape, found, decision in zip(shapes, tokens, decisions, strict=True)
        ]

    def _novelty(self, decisions: Sequence[Decision]) -> list[float]:
        drafts = [one.pattern for one in decisions if one.entry is None and one.pattern]

        def score(unseen: list[Pattern]) -> list[float]:
            return novelties(unseen, self.catalog, self.bundle.judge)

        scored = iter(self._novelties.recall_all(drafts, score).values)
        return [
            decision.entry.novelty if decision.entry else next(scored) if decision.pattern else 0.0
            for decision in decisions
        ]


def _entry_bytes(shape: bytes) -> int:
    return 600 + 6 * len(shape)


def _pattern_bytes(pattern: Pattern) -> int:
    return 200 + 64 * len(pattern) + len(text_of(pattern))


def _not_one_string(lines: Iterable[str]) -> Iterable[str]:
    if isinstance(lines, str):
        raise TypeError("expected several lines, not one string: put it in a list")
    return lines
