"""Read settings from `config.yaml` and the environment, and write the file's reference form."""

import ast
import inspect
import os
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any, cast, get_args

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from nulog_stream.config.rules import Match
from nulog_stream.config.settings import ENV_PREFIX, Settings
from nulog_stream.errors import UserError

DEFAULT_FILE = Path("config.yaml")
# Keys and list positions, from the outside in.
Place = tuple[str | int, ...]


def load_settings(path: str | Path | None = None) -> Settings:
    """The environment over the file over the defaults. Without `path`, ./config.yaml if present."""
    if path is None and DEFAULT_FILE.is_file():
        path = DEFAULT_FILE
    written = {}
    if path:
        # Only a file needs YAML, which is slow to import.
        from nulog_stream.config.file import read_sections

        written = read_sections(Path(path))
    # Kubernetes sets NULOG_PORT and the like for a service named nulog, so only `__` counts.
    variables = [name[len(ENV_PREFIX) :] for name in os.environ if name.startswith(ENV_PREFIX)]
    for name in (name.lower().replace("__", ".") for name in variables if "__" in name):
        if name.split(".")[0] not in Settings.model_fields:
            raise UserError(_unknown(name, "the environment"))
    for name in written.keys() - Settings.model_fields.keys():
        raise UserError(_unknown(name, str(path)))
    try:
        return Settings(**written)
    except SettingsError as error:
        raise UserError(f"{error}: a list in the environment is written as JSON") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and says more.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        name = _name_of(problem["loc"])
        variable = name.partition("[")[0].upper().replace(".", "__")
        origin = "the environment" if variable in variables or not path else str(path)
        if problem["type"] == "extra_forbidden":
            raise UserError(_unknown(name, origin, _kind_at(problem["loc"][:-1]))) from None
        raise UserError(f"setting {name} in {origin}: {cause_of(error)}") from None


def given_match(prefix: str, **given: object) -> Match:
    """Of a command's options, or a function's arguments. None is one that was not given."""
    try:
        return Match.model_validate({key: one for key, one in given.items() if one is not None})
    except ValidationError as error:
        raise UserError(f"{prefix}{error.errors()[0]['loc'][0]}: {cause_of(error)}") from None


def cause_of(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["type"] == "model_type":
        return f"expected keys, such as {', '.join(_kind_at(problem['loc']).model_fields)}"
    return problem["msg"].removeprefix("Value error, ")


def _name_of(place: Place) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".").removesuffix(".[key]")


def _kind_at(place: Place) -> type[BaseModel]:
    """The group of settings that stands at a place."""
    kind: Any = Settings
    for step in place:
        kind = get_args(kind)[-1] if get_args(kind) else kind.model_fields[step].annotation
    return cast("type[BaseModel]", kind)


def _sections() -> dict[str, Any]:
    return {name: field.annotation for name, field in Settings.model_fields.items()}


def _unknown(name: str, origin: str, within: type[BaseModel] = Settings) -> str:
    if within not in (Settings, *_sections().values()):
        return f"unknown setting {name} in {origin}: expected {', '.join(within.model_fields)}"
    known = [
        f"{section}.{key}" for section, kind in _sections().items() for key in kind.model_fields
    ]
    close = get_close_matches(name, [*known, *_sections()], n=1)
    return f"unknown setting {name} in {origin}" + (f": did you mean {close[0]}?" if close else "")


def reference() -> str:
    """The text of `config.yaml`."""
    import yaml

    lines = [
        "# Every setting, at its default. The environment overrides this file:",
        "# kafka.bootstrap_servers is NULOG_KAFKA__BOOTSTRAP_SERVERS. Lists are JSON there.",
    ]
    for section, kind in _sections().items():
        lines += ["", f"{section}:"]
        descriptions = _descriptions(kind)
        for key, field in kind.model_fields.items():
            lines += [f"  # {line.strip()}" for line in descriptions[key].splitlines()]
            lines.append("  " + yaml.safe_dump({key: field.default}).strip())
    return "\n".join(lines) + "\n"


def _descriptions(kind: type[BaseModel]) -> dict[str, str]:
    """The docstring under each setting. Pydantic could read them, but would at every start."""
    definition = cast("ast.ClassDef", ast.parse(inspect.getsource(kind)).body[0])
    return {
        ast.unparse(setting.target): ast.literal_eval(following.value)
        for setting, following in pairwise(definition.body)
        if isinstance(setting, ast.AnnAssign) and isinstance(following, ast.Expr)
    }
