"""Read the sections of a YAML file of settings."""

from pathlib import Path
from typing import Any

import yaml

from nulog_stream.errors import UserError


class _Loader(yaml.SafeLoader):
    """A section that stands twice, as when recipes are pasted, is one section and loses no rule."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, yaml.CollectionNode] = {}
        for key, value in node.value:
            if isinstance(value, yaml.CollectionNode) and key.value != "<<":
                if type(earlier := seen.get(str(key.value))) is type(value) and earlier:
                    value.value = [*earlier.value, *value.value]
                seen[str(key.value)] = value
        return super().construct_mapping(node, deep)


def read_sections(path: Path) -> dict[str, Any]:
    try:
        written = yaml.load(path.read_bytes(), _Loader) or {}
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # The error's own text quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it is not text"
        raise UserError(f"{path}{place} is not valid YAML: {cause}") from None
    if not isinstance(written, dict):
        raise UserError(f"{path} must hold sections such as 'kafka:'")
    return {str(name): {} if section is None else section for name, section in written.items()}
