"""Hide the kinds of value that `input.mask` names, wherever they stand."""

import hmac
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

import msgspec

from nulog_model.text import credentials
from nulog_model.text.credentials import MARK, Span
from nulog_model.text.wildcard import WILDCARD
from nulog_stream.config.settings import NAMED_PARAMETER, InputSettings
from nulog_stream.inputs import exact_json
from nulog_stream.inputs.envelopes.paths import text_at
from nulog_stream.inputs.events import Events
from nulog_stream.inputs.stack_traces import trace_template

if TYPE_CHECKING:
    from nulog_model.batch import ParsedBatch

_EMAIL = re.compile(
    r"(?<![\w.+%-])(?:\w{1,8}')?[\w.+%-]{1,64}(?:@|%40)"
    r"[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,}"
)
_CARD = re.compile(
    r"(?<!\d)(?<!\d\.)(?=([2-6]\d{3}(?:[ -]?\d{4}){3}"
    r"|[2-6]\d{3}[ -]\d{6}[ -]\d{4,5}|[2-6]\d{12,18})(?!\d))"
)
_IP = re.compile(
    r"(?<!\d)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"
    r"|(?<!\w)(?:[0-9a-fA-F]{1,4}:|:(?=:))(?:[0-9a-fA-F]{0,4}:){1,6}"
    r"(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]{1,4}|(?<=\d::))(?!\w)"
)
# A shorter value would be found in other text by chance.
_SHORTEST_REPEATED = 3
Change = Callable[[str], str]
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _emails(text: str) -> Iterator[Span]:
    return (found.span() for found in _EMAIL.finditer(text if "@" in text or "%40" in text else ""))


def _cards(text: str) -> Iterator[Span]:
    """Numbers whose last digit is Luhn's check."""
    for found in _CARD.finditer(text):
        digits = [int(digit) for digit in reversed(found[1]) if digit.isdecimal()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            yield found.span(1)


def _ips(text: str) -> Iterator[Span]:
    for found in _IP.finditer(text):
        with suppress(ValueError):
            ip_address(found[0])
            yield found.span()


_KINDS: dict[str, Callable[[str], Any]] = {
    "credentials": credentials.find_credentials,
    "emails": _emails,
    "cards": _cards,
    "ips": _ips,
}


class Masks:
    """False if it hides nothing."""

    def __init__(self, settings: InputSettings) -> None:
        self._key = settings.mask_key.encode()
        self._finders = [_KINDS[kind] for kind in settings.mask if kind in _KINDS]
        self._hides_credentials = "credentials" in settings.mask
        self._names = {
            kind.removeprefix(NAMED_PARAMETER) for kind in settings.mask if kind not in _KINDS
        }
        if self._names:
            names = "|".join(map(re.escape, self._names))
            pair = re.compile(
                rf"""(?<![\w.-])(?:{names})(?:\\?"?[=:] ?\\?"([^"\\]++)|=([^\s",;&]++))"""
            )
            self._finders.append(
                lambda text: (found.span(found.lastindex or 0) for found in pair.finditer(text))
            )

    def __bool__(self) -> bool:
        return bool(self._finders)

    def text(self, text: str) -> str:
        spans = credentials.merged(span for find in self._finders for span in find(text))
        return credentials.replaced(text, spans, self._stand_in)

    def data(self, data: bytes | None) -> bytes | None:
        """Of a dead letter. It is left out if it is not text, or if only a template could tell."""
        if not (self and data):
            return data
        text = data.decode(errors="replace")
        # A cut may have split the last character.
        is_opaque = self._names or "\0" in text or "\ufffd" in text[:-1]
        return (MARK if is_opaque else self.text(text)).encode()

    def passed_on(self, data: bytes | None, name: str = "") -> bytes | None:
        """A Kafka key, or the value of the header `name`. Any bytes that it keeps are unchanged."""
        text = (data or b"").decode(errors="surrogateescape")
        masked = self._stand_in(text) if self._is_secret(name) else self.text(text)
        return data and masked.encode(errors="surrogateescape")

    def before_parsing(self, events: Events) -> None:
        """The model reads the masked message, so that no template can hold what is hidden."""
        for index, line in enumerate(events.lines if self else ()):
            events.messages[index] = line.text = self.text(line.text)
            if events.trace_lines.pop(index, None) and (
                ruled := trace_template(line.text, line.kind)
            ):
                events.messages[index], events.trace_lines[index] = "", ruled

    def after_parsing(self, events: Events, parsed: "ParsedBatch") -> dict[int, Change]:
        """Only the template says which parameter has a name. Returns what hides their repeats."""
        changes: dict[int, Change] = {}
        for index, params in enumerate(parsed.params() if self._names else ()):
            template, line = parsed.verdicts[index].template, events.lines[index]
            named = zip(template.param_names, params, strict=True)
            values = {
                value for name, value in named if name in self._names and self._is_open(value)
            }
            if not values:
                continue
            long = sorted(
                (v for v in values if len(v) >= _SHORTEST_REPEATED), key=len, reverse=True
            )
            repeats = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, long)) or '(?!)'})(?!\w)")

            def change(text: str, repeats: re.Pattern[str] = repeats) -> str:
                return repeats.sub(lambda found: self._stand_in(found[0]), text)

            parsed.given[index] = params = [
                self._stand_in(value) if value in values else change(value) for value in params
            ]
            first, *pieces = template.text.split(WILDCARD)
            events.messages[index] = line.text = first + "".join(map(str.__add__, params, pieces))
            changes[index] = change
        return changes

    def record(self, record: bytes, more: Change | None) -> bytes:
        """Mask all of a record but its message, which the model has read masked."""
        keys: dict[str, Any] = exact_json.members_of(record) or {}
        exception: dict[str, Any] = exact_json.members_of(keys.get("exception")) or {}
        texts = [
            (keys, "fields"),
            (keys, "detail"),
            (keys, "host"),
            (keys, "logger"),
            (exception, "message"),
        ]
        for change in filter(None, (self.text, more)):
            for holder, key in texts:
                if key in holder:
                    holder[key] = msgspec.Raw(exact_json.dumps(self._changed(holder[key], change)))
        return exact_json.dumps(keys | {"exception": exception} if exception else keys)

    def _stand_in(self, value: str) -> str:
        if not self._is_open(value):
            return value
        if not self._key:
            return MARK
        digest = hmac.digest(self._key, value.encode(errors="surrogateescape"), "sha256")
        return f"{MARK}-{digest[:8].hex()}"

    def _is_open(self, value: str) -> bool:
        return re.fullmatch(rf"(?:{MARK}(?:-[0-9a-f]{{16}})?)?", value) is None

    def _changed(self, value: Any, change: Change, is_secret: bool = False) -> Any:
        """What does not change keeps its spelling."""
        if (members := exact_json.members_of(value)) is not None:
            # As in `{"name": "Authorization", "value": ...}`.
            is_pair = self._is_secret(text_at(members, "name") or text_at(members, "key") or "")
            changed_members: dict[str, Any] = {}
            for number, (key, member) in enumerate(members.items(), 1):
                hides = is_secret or self._is_secret(key) or (is_pair and key == "value")
                name = change(key)
                name += f"_{number}" * (name in changed_members)
                changed_members[name] = self._changed(member, change, hides)
            return changed_members
        if (text := str(value, "utf-8"))[0] == "[":
            # As in `["--password", ...]`.
            items = _items(value)
            options = ["", *(str(item, "utf-8").strip('"') for item in items)]
            return [
                self._changed(
                    item, change, is_secret or (option[:1] == "-" and self._is_secret(option))
                )
                for item, option in zip(items, options, strict=False)
            ]
        if text in ("null", "true", "false"):
            return value
        text = exact_json.load_value(value) if text[0] == '"' else text
        changed = self._stand_in(text) if is_secret else change(text)
        return value if changed == text else changed

    def _is_secret(self, key: str) -> bool:
        return key in self._names or (
            self._hides_credentials and credentials.announces_credential(key)
        )
