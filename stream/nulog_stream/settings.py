"""Every setting, with its default and meaning. `config.yaml` is generated from this file."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from nulog_stream.errors import UserError
from nulog_stream.inputs.line_format import LineFormat

DEFAULT_FILE = Path("config.yaml")
_PREFIX = "NULOG_"


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,249}", name):
        raise ValueError("a topic's name has at most 249 letters, digits, '.', '_' and '-'")
    return name


def _servers(servers: str) -> str:
    for server in servers.split(","):
        found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?", server.strip())
        if not found or int(found[1] or 0) > 65535:
            raise ValueError("expected host:port, with commas between several")
    return servers


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError("expected auto, cpu, cuda or cuda:N")
    return name


def _line_format(text: str) -> str:
    if text not in ("auto", "message"):
        LineFormat(text)
    return text


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError("expected a zone's name, such as UTC or Europe/Paris") from None
    return name


def _topic_names(names: object) -> object:
    listed = names.split(",") if isinstance(names, str) else names
    if not isinstance(listed, list):
        return names
    return ",".join(dict.fromkeys(_topic_name(str(name).strip()) for name in listed if name))


Topic = Annotated[str, AfterValidator(_topic_name)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


class KafkaSettings(Section):
    bootstrap_servers: Annotated[str, AfterValidator(_servers)] = "127.0.0.1:9092"
    """Brokers as host:port, separated by commas."""
    group_id: str = ""
    """The consumer group that workers share. Empty means nulog-<topics.output>."""
    connect_seconds: PositiveFloat = 10
    """How long a command tries to reach a broker when it starts."""
    takeover_seconds: float = Field(20, ge=6, le=1800)
    """How long a silent worker keeps its partitions before another takes them."""
    drain_seconds: PositiveFloat = 20
    """How long a batch may take to finish once the worker stops or loses a partition."""

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.bootstrap_servers.split(",")]


class TopicSettings(Section):
    input: Annotated[str, BeforeValidator(_topic_names)] = Field("raw-logs", min_length=1)
    """Raw log lines: one topic, or several with commas. They must exist; the others are created."""
    output: Topic = Field("parsed-logs", min_length=1)
    """One record for each event."""
    dead: Topic = ""
    """Values that could not become records. Empty means <output>-dead."""
    templates: Topic = ""
    """The catalog. Empty means log-templates, or <output>-templates for another output."""
    sample: Topic = ""
    """Lines kept for retraining. Empty means <output>-sample."""
    models: Topic = ""
    """Model versions. Empty means <output>-models."""

    @property
    def inputs(self) -> list[str]:
        return self.input.split(",")

    @model_validator(mode="after")
    def _derive_names(self) -> Self:
        usual = self.output == "parsed-logs"
        self.dead = self.dead or f"{self.output}-dead"
        self.templates = self.templates or (
            "log-templates" if usual else f"{self.output}-templates"
        )
        self.sample = self.sample or f"{self.output}-sample"
        self.models = self.models or f"{self.output}-models"
        names = [*self.inputs, self.output, self.dead, self.templates, self.sample, self.models]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"{min(repeated)} is named twice: the worker would read what it wrote")
        return self


class InputSettings(Section):
    format: Annotated[str, AfterValidator(_line_format)] = "auto"
    """auto; message, for bare messages; or a layout such as "<Date> <Time> <Level>: <Content>"."""
    message_field: str = ""
    """The key of the message in JSON and logfmt, tried before the usual ones. Dots nest."""
    message_fields: dict[str, str] = {}
    """The same for single services, by their names."""
    time_field: str = ""
    """The key of the time, tried before the usual ones."""
    service_field: str = ""
    """The key of the service's name, tried before the usual ones."""
    service: str = ""
    """The service of lines that name none."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """The zone of times that state none, such as Europe/Paris."""
    date_order: Literal["", "ymd", "dmy", "mdy"] = ""
    """How to read a date such as 01/02/03. Empty reads only those that can mean one day."""


class BatchSettings(Section):
    max_messages: PositiveInt = 2000
    """A batch goes out when it has this many messages."""
    max_wait_ms: float = Field(20, ge=0, le=60_000)
    """Or when its first message has waited this long."""


class ModelSettings(Section):
    device: Annotated[str, AfterValidator(_device)] = "auto"
    """auto (CUDA if present, else the CPU), cpu, cuda or cuda:N."""
    pinned_templates: list[str] = []
    """Templates that win over learned ones, such as "Order <*> was declined with code 51"."""
    memo_megabytes: int = Field(128, ge=0)
    """Memory for remembered verdicts. It changes speed, never an answer."""


class RetrainSettings(Section):
    enabled: bool = True
    """Whether this worker may become the trainer. It feeds the sample either way."""
    interval_seconds: PositiveFloat = 900
    """Retrain this often while lines arrive."""
    new_lines: PositiveInt = 1000
    """Retrain early once this many lines had a template that the catalog lacks."""
    min_gap_seconds: float = Field(60, ge=0)
    """The least time from one retrain to an early one."""


class HttpSettings(Section):
    host: str = "127.0.0.1"
    """The address that /healthz, /readyz and /metrics listen on."""
    port: int = Field(9464, ge=0, le=65535)
    """Their port. 0 takes any free one."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_nested_delimiter="__", extra="forbid")

    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    topics: TopicSettings = Field(default_factory=TopicSettings)
    input: InputSettings = Field(default_factory=InputSettings)
    batch: BatchSettings = Field(default_factory=BatchSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    retrain: RetrainSettings = Field(default_factory=RetrainSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)

    @model_validator(mode="after")
    def _derive_group(self) -> Self:
        # Two pipelines in one group would each get half of the lines.
        self.kafka.group_id = self.kafka.group_id or f"nulog-{self.topics.output}"
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path | None = None) -> Settings:
    """The environment over the file over the defaults. Without `path`, ./config.yaml if present."""
    if path is None and DEFAULT_FILE.is_file():
        path = DEFAULT_FILE
    written = _read(path) if path else {}
    # Kubernetes sets NULOG_PORT and the like for a service named nulog, so only `__` counts.
    variables = [name[len(_PREFIX) :] for name in os.environ if name.startswith(_PREFIX)]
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
        problem = error.errors()[0]
        name = ".".join(map(str, problem["loc"]))
        variable = name.upper().replace(".", "__")
        origin = "the environment" if variable in variables or not path else str(path)
        if problem["type"] == "extra_forbidden":
            raise UserError(_unknown(name, origin)) from None
        cause = problem["msg"].removeprefix("Value error, ")
        raise UserError(f"setting {name} in {origin}: {cause}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        written = yaml.safe_load(path.read_bytes()) or {}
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


def sections() -> dict[str, Any]:
    return {name: field.annotation for name, field in Settings.model_fields.items()}


def _unknown(name: str, origin: str) -> str:
    known = [
        f"{section}.{key}" for section, kind in sections().items() for key in kind.model_fields
    ]
    close = get_close_matches(name, [*known, *sections()], n=1)
    return f"unknown setting {name} in {origin}" + (f": did you mean {close[0]}?" if close else "")


def reference() -> str:
    """The text of `config.yaml`."""
    lines = [
        "# Every setting, at its default. The environment overrides this file:",
        "# kafka.bootstrap_servers is NULOG_KAFKA__BOOTSTRAP_SERVERS. Lists are JSON there.",
    ]
    for section, kind in sections().items():
        lines += ["", f"{section}:"]
        for key, field in kind.model_fields.items():
            lines += [f"  # {line}" for line in (field.description or "").splitlines()]
            lines.append("  " + yaml.safe_dump({key: field.default}).strip())
    return "\n".join(lines) + "\n"
