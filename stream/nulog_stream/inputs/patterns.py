"""Join patterns, so that one match tries them all with no Python between."""

import re
from collections.abc import Iterable


def one_of(patterns: Iterable[re.Pattern[str]]) -> str:
    """Matches wherever one of them does. Only groups that a condition tests are kept."""
    return "|".join(map(_alternative, patterns)) or "(?!)"


def _alternative(pattern: re.Pattern[str]) -> str:
    text = pattern.pattern
    tested = set(re.findall(r"\(\?\((\w+)\)", text))
    suffix = f"_{id(pattern)}"
    text = re.sub(
        r"\(\?P<(\w+)>", lambda g: f"(?P<{g[1]}{suffix}>" if g[1] in tested else "(?:", text
    )
    text = re.sub(r"\(\?\((\w+)\)", rf"(?(\1{suffix})", text)
    return f"(?{'a' * bool(pattern.flags & re.ASCII)}:{text})"
