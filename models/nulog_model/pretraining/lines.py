"""Fill format strings with values. Where the values went is the label, for free."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from random import Random
from typing import NamedTuple

from nulog_model.network.features import pieces_of
from nulog_model.pretraining.harvest import ANY, FLOAT, HEX, INTEGER, PLACEHOLDER, Source
from nulog_model.pretraining.values import Values
from nulog_model.text.shape import Folded, pack_spans, shape_text
from nulog_model.text.tokenizer import byte_spans, tokenize, words_of

# Each piece of a line, with the probability that a reader takes it for a parameter.
Segments = list[tuple[str, float]]

# A word that the program picks from a closed set, such as a state, often names the event. Its
# low label leaves it constant, unless the stream shows many such words in its place.
_CHOICE = 0.12
_CHOICES = {"state", "word", "identifier", "method", "nothing", "qualified_state", "error"}
# A bare word that nothing announces as a name could be either.
_BARE_NAME = 0.4

# The kinds of value that follow a word. Each is a method of `Values`.
_KINDS_BY_CUES = {
    "user user user user email": "user username login account owner uid role principal author",
    "user user name package identifier integer": "by for as",
    "endpoint host address": "host hostname server peer client from to addr address ip remote proxy"
    " domain node via gateway master",
    "path path file": "file path directory dir filename open read write socket config load folder",
    "device device name": "interface device dev iface disk port link cpu on",
    "state state word boolean qualified_state": "state status mode type reason action event level"
    " flag flags result",
    "boolean": "enabled disabled enable valid active ready success visible required force",
    "date": "at time date since until expires timestamp",
    "duration integer": "took in after timeout elapsed duration interval delay age lifetime"
    " uptime latency",
    "size integer": "size memory free used total capacity",
    "token token integer name": "id uuid session key token hash request transaction job container",
    "package package name program instance": "class package service bundle app application bean"
    " plugin",
    "name name program program title": "process pid program name group queue table database"
    " module thread driver daemon",
    "url path": "url uri endpoint",
    "version": "version release",
    "hardware_address": "mac bssid sta hwaddr",
    "method identifier": "method",
}
_KINDS_AFTER = {cue: kinds for kinds, cues in _KINDS_BY_CUES.items() for cue in cues.split()}
_ANY_KIND = (
    "integer integer integer integer integer name name name name identifier path path endpoint "
    "endpoint host token token package device state state file word word date size size items "
    "boolean nothing duration identifier qualified_state method"
)
_KIND_OF_FIELD = (
    "integer integer integer integer integer integer boolean boolean boolean nothing name state "
    "token hexadecimal decimal package word path instance"
)
_KIND_OF_PLACEHOLDER = {INTEGER: "integer", HEX: "hexadecimal", FLOAT: "decimal"}
_FAILURE = re.compile(r"fail|error|cannot|can't|could not|couldn't|unable", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z]{2,}")


def common_pieces(sources: Sequence[Source], count: int) -> list[str]:
    """The pieces that the most packages use, commonest first."""
    packages: Counter[str] = Counter()
    for source in sources:
        packages.update(sorted(set(pieces_of(" ".join(source.formats)))))
    return [piece for piece, _ in packages.most_common(count)]


class Labelled(NamedTuple):
    """A line's words, as the parser would read them, and how surely each is a parameter."""

    words: list[str]
    labels: list[float]


class LineMaker:
    """An endless, seeded supply of labelled lines."""

    def __init__(self, sources: Sequence[Source], lexicon: Sequence[str], seed: int) -> None:
        self._random = Random(seed)
        # Messages with values are the scarcer and the more instructive half.
        self._formats = [
            [text for text in source.formats for _ in range(3 if PLACEHOLDER.search(text) else 1)]
            for source in sources
        ]
        # The square root keeps a few huge programs from setting the style.
        self._weights = list(accumulate(len(formats) ** 0.5 for formats in self._formats))
        self._names = [source.identifiers for source in sources if source.identifiers]
        words = [piece for piece in lexicon[150:] if len(piece) > 2]
        identifiers = [name for names in self._names for name in names]
        self._values = Values(self._random, words, identifiers)

    def make(self, count: int) -> list[Labelled]:
        lines = [self.segments() for _ in range(count)]
        folded = Folded(["".join(text for text, _ in line) for line in lines])
        # A grammar would hide from the network the very words that it should learn to judge.
        tokenized = [tokenize(shape_text(shape), grammars=False) for shape in folded.shapes]
        texts = folded.cut([pack_spans(byte_spans(tokens)) for tokens in tokenized])
        made = []
        for line, tokens, raw in zip(lines, tokenized, texts, strict=True):
            by_character = [label for text, label in line for _ in text]
            labels, position = [], 0
            for token, text in zip(tokens, raw, strict=True):
                position += len(token.space) + len(text)
                is_boolean = text.lower() in ("true", "false")
                labels.append(
                    1.0 if is_boolean else max(by_character[position - len(text) : position])
                )
            made.append(Labelled(words_of(tokens), labels))
        return made

    def segments(self) -> Segments:
        roll = self._random.random()
        if roll < 0.08:
            text = f"{self._origin()}{self._fields()}"
        elif roll < 0.11:
            text = self._origin() + self._random.choice(["", ANY, INTEGER, f"{ANY} {ANY}"])
        elif roll < 0.13:
            text = self._random.choice(["{}({})", "{}({})", "{} [{}]", "{} = {}"])
            text = text.format(self._name(), self._random.choice([ANY, ANY, f"{ANY}, {ANY}"]))
        else:
            text = self._format()
            if self._random.random() < 0.15:
                text = self._jargon(text)
            if roll < 0.25:
                text = self._origin() + text
            elif roll < 0.31:
                text += self._random.choice([" ", ", ", ": "]) + self._fields()
            elif roll < 0.36:
                text += self._random.choice([": ", ". ", ", ", " - "]) + self._format()
            elif roll < 0.375:
                text = self._random.choice(["{} for {} ", "{} {} "]).format(text, self._cue()) + ANY
            elif roll < 0.39:
                text = _WORD.sub(lambda _: self._values.foreign(), text)
            elif roll < 0.40:
                text = " ".join(text.split()[: self._random.randint(1, 2)])
        return self._fill(text)

    def _format(self) -> str:
        (formats,) = self._random.choices(self._formats, cum_weights=self._weights)
        return self._random.choice(formats)

    def _name(self) -> str:
        return self._random.choice(self._random.choice(self._names))

    def _cue(self) -> str:
        return self._random.choice(self._random.choice([*_KINDS_BY_CUES.values()]).split()[:3])

    def _origin(self) -> str:
        """The function or class that programs write before a message. It is constant."""
        layout = self._random.choice(
            [
                *("{}: ", "{}: ", "{} ", "{} ", "{}() ", "{}(): ", "[{}] ", "{}:", "{} - "),
                *("{}::{}: ", "{}::{} ", "{}::{}() ", "{}.{}: ", "{}.{}() ", "{}: {}: ", "{} {} "),
                "-[{} {}:] ",
            ]
        )
        return layout.format(self._name(), self._name())

    def _fields(self) -> str:
        """A dump of named values, as `toString` methods and structured loggers write them."""
        sign = self._random.choice(["=", "=", "=", "=", ": ", ":", " = "])
        keys = [
            self._name() if self._random.random() < 0.6 else self._values.word()
            for _ in range(self._random.randint(1, 5))
        ]
        value = self._random.choice([ANY] * 8 + [f'"{ANY}"', f"'{ANY}'"])
        fields = self._random.choice([" ", ", ", ", ", ",", "; "]).join(
            key + sign + value for key in keys
        )
        wrapper = self._random.choice(["{1}"] * 4 + ["{0}{{{1}}}", "({1})", "[{1}]", "{0}({1})"])
        return wrapper.format(self._name(), fields)

    def _fill(self, text: str) -> Segments:
        constants = PLACEHOLDER.split(text)
        segments = [(constants[0], 0.0)]
        for number, placeholder in enumerate(PLACEHOLDER.findall(text)):
            before, after = constants[number : number + 2]
            if placeholder != ANY:
                segments.append((self._value(_KIND_OF_PLACEHOLDER[placeholder]), 1.0))
            elif constant := self._constant_in_disguise(text, number, before, after):
                segments.append((constant, 0.02))
            else:
                segments.append(self._labelled_value(" ".join(constants[: number + 1])))
            segments.append((after, 0.0))
        return segments

    def _constant_in_disguise(self, text: str, number: int, before: str, after: str) -> str | None:
        """C passes the function's name and the error's text as arguments. Both name the event."""
        roll = self._random.random()
        opens_line = number == 0 and before in ("", "[")
        if after.startswith("()") or (opens_line and after.startswith(tuple(":(]")) and roll < 0.6):
            return self._name()
        closes_line = after in ("", ".", ")") and before.endswith((": ", "(", "- "))
        if closes_line and _FAILURE.search(text) and roll < 0.7:
            return self._values.error()
        return None

    def _labelled_value(self, before: str) -> tuple[str, float]:
        cued = self._cued_kinds(before)
        in_field = before.rstrip().endswith(tuple("=:("))
        kind = self._values.one_of(cued or (_KIND_OF_FIELD if in_field else _ANY_KIND))
        value = self._value(kind)
        if before.rstrip(" \"'").endswith("="):
            return value, 1.0
        if kind in _CHOICES:
            return value, _CHOICE
        is_bare = kind in ("name", "title") and value.replace(" ", "").isalpha()
        return value, _BARE_NAME if is_bare and not cued else 1.0

    def _jargon(self, text: str) -> str:
        """Every system has words of its own. One takes the place of a constant word."""
        words = list(_WORD.finditer(text))
        if not words:
            return text
        word = self._random.choice(words)
        coined = self._values.coined()
        jargon = self._random.choice([self._name(), self._name(), coined, coined[:4].upper()])
        return text[: word.start()] + jargon + text[word.end() :]

    def _cued_kinds(self, before: str) -> str | None:
        cue = "".join(pieces_of(before[-24:])[-1:])
        return _KINDS_AFTER.get(cue) if self._random.random() < 0.85 else None

    def _value(self, kind: str) -> str:
        value: str = getattr(self._values, kind)()
        return value
