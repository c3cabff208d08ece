"""Rank templates by how near their vectors are to a text's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from nulog_model import Parser


def nearest(
    parser: "Parser", text: str, templates: Sequence[dict[str, Any]], count: int
) -> list[dict[str, Any]]:
    """Each with its `similarity`, nearest first. A published `embedding` is used as it is."""
    (wanted,) = parser.embed([text])
    computed = iter(parser.embed(one["template"] for one in templates if "embedding" not in one))
    vectors = (one.get("embedding") or next(computed) for one in templates)
    similarities = [round(float(np.dot(vector, wanted)), 3) for vector in vectors]
    ranked = sorted(range(len(templates)), key=lambda at: -similarities[at])
    return [templates[at] | {"similarity": similarities[at]} for at in ranked[:count]]
