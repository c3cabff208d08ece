"""Rank templates by how near their vectors are to a text's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nulog_stream.records.messages import RecordDict

if TYPE_CHECKING:
    from nulog_model import Parser


def nearest(
    parser: "Parser", text: str, templates: Sequence[RecordDict], count: int
) -> list[RecordDict]:
    """Each with its `similarity`, nearest first. A published `embedding` is used as it is."""
    (wanted,) = parser.embed([text])
    computed = iter(
        parser.embed(template["template"] for template in templates if "embedding" not in template)
    )
    vectors = (template.get("embedding") or next(computed) for template in templates)
    similarities = [round(float(np.dot(vector, wanted)), 3) for vector in vectors]
    ranked = sorted(range(len(templates)), key=lambda index: -similarities[index])
    return [templates[index] | {"similarity": similarities[index]} for index in ranked[:count]]
