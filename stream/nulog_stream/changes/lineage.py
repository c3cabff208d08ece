"""Which templates are the same lines under two models' names.

`log-templates` links those whose lines were in a sample. Any other draft is found by its text.
"""

from collections.abc import Callable, Iterator

from nulog_model.text.wildcard import WILDCARD
from nulog_stream.changes.catalog import PublishedCatalog
from nulog_stream.changes.state import Known, State


class Lineage:
    """Each look-up reads every template."""

    def __init__(self, state: State, catalog: PublishedCatalog) -> None:
        self._templates, self._model, self._catalog = state.templates, state.model, catalog

    def text(self, template_id: str) -> str:
        """Empty for a draft whose text has expired."""
        known, listed = self._templates.get(template_id), self._catalog.listed.get(template_id)
        return listed.template if listed else known.text if known else ""

    def may_be_renamed(self, template_id: str) -> bool:
        """The serving model has neither made the template nor catalogued it."""
        known = self._templates.get(template_id)
        unseen = known is not None and known.last_model != self._model
        return unseen and not self._catalog.is_active(template_id)

    def former_names(self, template_id: str, *, retired: bool = True) -> Iterator[str]:
        """Its kin that ended under another model. If `retired`, only those out of the catalog."""
        model, is_active = self._templates[template_id].last_model, self._catalog.is_active
        return self._kin(
            template_id,
            lambda other, known: known.last_model != model and not (retired and is_active(other)),
        )

    def later_names(self, template_id: str) -> Iterator[str]:
        """Its kin that began under a later model, unless the serving one has made it."""
        ended = self._templates[template_id]

        def is_later(_: str, known: Known) -> bool:
            # Workers swap models one by one, so the two can overlap by a window.
            follows = known.first_model != ended.last_model and (known.first or 0) >= ended.last - 1
            return follows or known.first_model == self._model

        if ended.last_model != self._model:
            yield from self._kin(template_id, is_later)

    def _kin(self, template_id: str, among: Callable[[str, Known], bool]) -> Iterator[str]:
        text, heir = self.text(template_id), self._catalog.heir(template_id)
        for other, known in self._templates.items():
            if other == template_id or known.first is None or not among(other, known):
                continue
            if self._catalog.heir(other) == heir or are_kin(text, self.text(other)):
                yield other


def are_kin(first: str, other: str) -> bool:
    """Whether two templates could be two models' readings of the same lines."""
    return _covers(first, other) or _covers(other, first)


def generalises(general: str, specific: str) -> bool:
    """Whether every line of the second fits the first."""
    pieces = general.split(WILDCARD)
    has_its_ends = specific.startswith(pieces[0]) and specific.endswith(pieces[-1])
    return len(pieces) > 1 and has_its_ends and _covers(general, specific)


def _covers(general: str, specific: str) -> bool:
    """Its constants stand in the other in order, and are at least half of the other's."""
    index = length = 0
    for piece in general.split(WILDCARD):
        piece = piece.strip()
        if (index := specific.find(piece, index)) < 0:
            return False
        index, length = index + len(piece), length + len(piece)
    return 2 * length >= sum(len(piece.strip()) for piece in specific.split(WILDCARD)) > 0
