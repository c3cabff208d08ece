"""Text to template, with the NuLog transformer."""

from typing import TYPE_CHECKING, Any

from nulog_model.errors import ModelError

if TYPE_CHECKING:
    from nulog_model.parser import Parsed, Parser

__all__ = ["ModelError", "Parsed", "Parser"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, and much of the package needs none of it.
    if name in __all__:
        from nulog_model import parser

        return getattr(parser, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
