"""Take out of a catalog what a bundle must not hold. Release 0.1.0 stored both kinds."""

from dataclasses import replace
from itertools import accumulate

from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.pattern import UNCOMMON, Pattern, Slot, fingerprint, outline
from nulog_model.text.common_words import common_words
from nulog_model.text.credentials import find_credentials
from nulog_model.text.tokenizer import FIXED, is_plain_value, tokenize, words_of


def erased(catalog: Catalog) -> Catalog:
    """With no credential among the constants, and no hash of a word that is not common."""
    harmless = {fingerprint(word, catalog.key) for word in common_words()}
    entries: dict[str, Entry] = {}
    successors = dict(catalog.erased)
    # An entry that keeps its id wins over one that is given the same.
    for entry in sorted(catalog.entries, key=lambda entry: entry.replaced_by is not None):
        pattern = tuple(_without_hashes(element, harmless) for element in entry.pattern)
        clean = replace(entry, pattern=_without_credentials(pattern))
        if clean.template.id == entry.template.id:
            entries[clean.template.id] = clean
        elif entry.replaced_by:
            successors[entry.template.id] = entry.replaced_by
        else:
            successors[entry.template.id] = clean.template.id
            entries.setdefault(clean.template.id, replace(clean, param_types=()))
    kept = (
        replace(entry, replaced_by=successors.get(entry.replaced_by or "", entry.replaced_by))
        for entry in entries.values()
    )
    return Catalog(kept, catalog.key, catalog.generation, catalog.usual_surprise, successors)


def _without_hashes(element: str | Slot, harmless: set[int]) -> str | Slot:
    if isinstance(element, str) or element.known <= harmless:
        return element
    return replace(element, known=element.known & harmless | {UNCOMMON})


def _without_credentials(pattern: Pattern) -> Pattern:
    words = [word.removesuffix(FIXED) for word in outline(pattern)]
    shape, ends = "".join(words), list(accumulate(map(len, words)))
    constant = {
        position
        for element, word, end in zip(pattern, words, ends, strict=True)
        if isinstance(element, str)
        for position in range(end - len(word), end)
    }
    if all(constant.isdisjoint(range(*span)) for span in find_credentials(shape)):
        return pattern
    # Read as a line, the outline gives the words that today's lines of this template have.
    slots = {end: slot for slot, end in zip(pattern, ends, strict=True) if isinstance(slot, Slot)}
    tokens = tokenize(shape)
    token_ends = accumulate(len(token.space + token.text) for token in tokens)
    return tuple(
        slots.get(end, Slot(word.startswith(" "))) if is_plain_value(word) else word
        for word, end in zip(words_of(tokens), token_ends, strict=True)
    )
