"""How large a value and a line may be."""

MAX_VALUE_BYTES = 16 << 20
MAX_LINE_BYTES = 1 << 20
# A larger key and headers go only with the first record of their value.
MAX_COPIED_BYTES = 4 << 10
LINE_TOO_LONG = f"the line is past the limit of {MAX_LINE_BYTES} bytes"


def is_too_long(line: str) -> bool:
    return len(line) > MAX_LINE_BYTES // 4 and len(line.encode()) > MAX_LINE_BYTES
