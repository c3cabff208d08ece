"""Tell in one match that a line is only a message: no layer around it, and part of no trace."""

import re
from collections.abc import Callable

from nulog_model.grammars import LOGFMT_LINE
from nulog_stream.inputs.headers import LONGEST_HEADER, any_header
from nulog_stream.inputs.layouts import Layouts
from nulog_stream.inputs.patterns import one_of
from nulog_stream.inputs.traces import EXCEPTION_LINE, TRACE_LINE

# Blank, indented, JSON, a sample's mark, or a piece from the container runtime.
_ODD_START = re.compile(r'$|[\s{"\0]|\d{4}-')


def plain_test(layouts: Layouts) -> Callable[[str], bool]:
    """It is made of the patterns that unwrapping tries, so it changes speed and never a record."""
    others = [re.compile(rf"{LOGFMT_LINE.pattern}\Z"), TRACE_LINE, EXCEPTION_LINE]
    needs_care = re.compile(
        "|".join([_ODD_START.pattern, any_header(), one_of([*others, *layouts.patterns])])
    ).match
    return lambda line: (
        len(line) < LONGEST_HEADER
        and not needs_care(line)
        and "\x1b" not in line
        and '] "' not in line
    )
