"""Which records `nulog tail` shows."""

from collections.abc import Sequence

from nulog_stream.errors import UserError
from nulog_stream.inputs.levels import LEVELS, normalise
from nulog_stream.records.record import Record

# A shorter text would match ids by chance. The terminal shows this much of an id.
_SHORTEST_ID = 8


class RecordFilter:
    """A record without a level or a score fails the filter that asks for one."""

    def __init__(
        self,
        templates: Sequence[str] = (),
        level: str | None = None,
        services: Sequence[str] = (),
        novelty: float | None = None,
        anomaly: float | None = None,
    ) -> None:
        self._ids = tuple(text for text in templates if len(text) >= _SHORTEST_ID)
        self._texts = [text.casefold() for text in templates]
        self._services, self._novelty, self._anomaly = services, novelty, anomaly
        self._levels: Sequence[str] = ()
        if level is not None:
            if (least := normalise(level)) is None:
                raise UserError(f"--level must be one of {', '.join(LEVELS)}")
            self._levels = LEVELS[LEVELS.index(least) :]

    def __call__(self, record: Record) -> bool:
        return (
            (not self._levels or record.level in self._levels)
            and (not self._services or record.service in self._services)
            and _reaches(record.novelty, self._novelty)
            and _reaches(record.anomaly, self._anomaly)
            and (not self._texts or self._has_template(record))
        )

    def _has_template(self, record: Record) -> bool:
        text = record.template.casefold()
        return record.template_id.startswith(self._ids) or any(
            wanted in text for wanted in self._texts
        )


def _reaches(score: float | None, least: float | None) -> bool:
    return least is None or (score is not None and score >= least)
