"""Every setting, with its default and meaning. `config.yaml` is generated from this file."""

# Pydantic copies a default list for each instance.
# ruff: noqa: RUF012

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from nulog_stream.config.line_format import LineFormat
from nulog_stream.config.rules import AlertSettings, MetricSettings, OutputSettings
from nulog_stream.config.section import Section, lowered

ENV_PREFIX = "NULOG_"
NAMED_PARAMETER = "param:"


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


def _mask_kind(kind: str) -> str:
    if not re.fullmatch(rf"credentials|emails|cards|ips|{NAMED_PARAMETER}\S+", kind):
        raise ValueError(f"expected credentials, emails, cards, ips or {NAMED_PARAMETER}NAME")
    return kind


Topic = Annotated[str, AfterValidator(_topic_name)]
Login = Literal["", "plain", "scram-sha-256", "scram-sha-512", "oauthbearer", "aws-msk-iam"]


class KafkaSettings(Section):
    bootstrap_servers: Annotated[str, AfterValidator(_servers)] = "127.0.0.1:9092"
    """Brokers as host:port, separated by commas."""
    group_id: str = ""
    """The consumer group that workers share. Empty means nulog-<topics.output>."""
    connect_seconds: PositiveFloat = 10
    """How long a command tries to reach a broker when it starts."""
    exactly_once: bool = False
    """Whether records, dead letters, counts and offsets commit in one transaction."""
    takeover_seconds: float | None = Field(None, ge=6, le=1800)
    """How long a silent worker keeps its partitions. Null leaves it to a broker that has KIP-848,
    where it is usually 45, and is 20 elsewhere. A number selects the classic group protocol."""
    drain_seconds: PositiveFloat = 20
    """How long a batch may take to finish once the worker stops or loses a partition.
    A transaction may stay open this long too."""
    largest_write_bytes: int | None = Field(None, ge=100_000)
    """The most that the brokers take in one request, if that is less than a topic's own limit.
    Null means 1046528 on Event Hubs, and no such limit elsewhere."""
    tls: bool | None = None
    """Whether to use TLS. Null means yes as soon as a login or a TLS file is set."""
    tls_ca_file: str = ""
    """The certificates to trust, as PEM. Empty means the system's."""
    tls_verify: bool = True
    """Whether to check the brokers' certificates and names."""
    tls_cert_file: str = ""
    """Our own certificate, for mutual TLS."""
    tls_key_file: str = ""
    """Its unencrypted key, unless the certificate's file holds it."""
    login: Annotated[Login, BeforeValidator(lowered)] = ""
    """plain, scram-sha-256, scram-sha-512, oauthbearer or aws-msk-iam. Empty means none."""
    username: str = ""
    """Who logs in. With token_url, the client's id, and the password is the client's secret."""
    password: str = Field("", repr=False)
    """Give it as NULOG_KAFKA__PASSWORD, or use password_file."""
    password_file: str = ""
    """A file that holds the password. Like every file here, it is read again when it changes."""
    token_file: str = ""
    """For oauthbearer: a file that holds the token, which something else keeps fresh."""
    token_url: str = ""
    """For oauthbearer, in place of the file: an OIDC endpoint for client credentials."""
    token_scope: str = ""
    """The scope to ask it for."""
    token_audience: str = ""
    """The audience to ask it for."""
    token_extensions: dict[Annotated[str, Field(pattern=r"^[A-Za-z]+$")], str] = {}
    """What the brokers want beside the token, such as Confluent Cloud's logicalCluster."""
    aws_region: str = ""
    """For aws-msk-iam. Empty means the one in the brokers' names."""

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if (self.login == "oauthbearer") != bool(self.token_file or self.token_url):
            raise ValueError("login: oauthbearer goes with token_file or token_url")
        if self.token_file and self.token_url:
            raise ValueError("set token_file or token_url, not both")
        given = [self.username, self.password or self.password_file]
        if self.token_file or self.login == "aws-msk-iam":
            if any(given):
                raise ValueError("this login takes no username or password")
        elif any([self.login, *given]) and not all([self.login, *given]):
            raise ValueError("login, username, and password or password_file go together")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        return self

    @model_validator(mode="after")
    def _check_token_url(self) -> Self:
        url = urlsplit(self.token_url)
        is_clear_allowed = self.tls is False or url.hostname in ("localhost", "127.0.0.1", "::1")
        schemes = ("https", "http") if is_clear_allowed else ("https",)
        if self.token_url and (url.scheme not in schemes or not url.hostname or url.username):
            raise ValueError("token_url is https://host/path, since the secret is sent to it")
        return self

    @property
    def uses_token(self) -> bool:
        return self.login in ("oauthbearer", "aws-msk-iam")

    @property
    def write_limit(self) -> int | None:
        is_event_hubs = ".servicebus." in self.bootstrap_servers
        return self.largest_write_bytes or (1_046_528 if is_event_hubs else None)

    @property
    def session_seconds(self) -> float:
        """`takeover_seconds` in a group whose members choose it."""
        return self.takeover_seconds or 20

    @property
    def uses_tls(self) -> bool:
        implied = self.login or self.tls_ca_file or self.tls_cert_file or not self.tls_verify
        return bool(implied) if self.tls is None else self.tls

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
    counts: Topic = ""
    """Lines by template, service and window, for the monitor. Empty means <output>-counts."""
    alerts: Topic = ""
    """The monitor's alerts. Empty means log-alerts, or <output>-alerts for another output."""
    monitor_windows: Topic = ""
    """The changelog of the monitor's windows. Empty means <output>-monitor-windows."""
    monitor_state: Topic = ""
    """The changelog of all else that it knows. Empty means <output>-monitor-state."""

    @property
    def inputs(self) -> list[str]:
        return self.input.split(",")

    @property
    def own(self) -> list[str]:
        """The topics that the pipeline writes."""
        return [name for role, name in self if role != "input"]

    @model_validator(mode="after")
    def _derive_names(self) -> Self:
        for role in [role for role, name in self if not name]:
            public = self.output == "parsed-logs" and role in ("templates", "alerts")
            setattr(self, role, f"{'log' if public else self.output}-{role.replace('_', '-')}")
        names = [*self.inputs, *self.own]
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
    join_wait_ms: float = Field(150, ge=0, le=2000)
    """How long an event takes further lines, on Kafka and stdin. 0 holds nothing back."""
    mask: list[Annotated[str, AfterValidator(_mask_kind)]] = []
    """What to hide in records: credentials, emails, cards, ips, or param:NAME for a parameter."""
    mask_key: str = Field("", repr=False)
    """With a key, each hidden value gets a pseudonym. Give it as NULOG_INPUT__MASK_KEY."""
    cores: int = Field(0, ge=0, le=256)
    """How many cores a command shares large files among. 0 takes what there is, up to 8."""


class BatchSettings(Section):
    max_messages: PositiveInt = 2000
    """A batch goes out when it has this many messages."""
    max_wait_ms: float = Field(20, ge=0, le=60_000)
    """Or when its first message has waited this long."""


class ModelSettings(Section):
    device: Annotated[str, AfterValidator(_device)] = "auto"
    """auto (CUDA if present, else the CPU), cpu, cuda or cuda:N."""
    pinned_templates: list[str] = []
    """Templates that win over learned ones, such as "Order <id> was declined with code 51"."""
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


class MonitorSettings(Section):
    host: str = "127.0.0.1"
    """The address that the page listens on. It shows log text, so off loopback it needs a token."""
    token: str = Field("", repr=False)
    """The page's password. Give it as NULOG_MONITOR__TOKEN."""
    port: int = Field(9465, ge=0, le=65535)
    """Its port. 0 takes any free one."""
    allowed_hosts: list[str] = []
    """Names that the page may be opened under, besides localhost and IP addresses."""
    window_seconds: int = Field(60, ge=1, le=3600)
    """Lines are counted and judged in windows this long. Workers and monitor must agree on it."""
    grace_seconds: float = Field(10, ge=0, le=600)
    """How long a window waits for lines that are still on their way to Kafka."""
    learning_windows: int = Field(15, ge=10, le=100)
    """How many windows of history the stream, and each template, needs before it is judged."""
    spike_factor: float = Field(5, gt=1)
    """A spike is at least this many times a template's usual count."""
    spike_lines: PositiveInt = 30
    """And at least this many lines in one window."""

    @property
    def window_ms(self) -> int:
        return self.window_seconds * 1000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENV_PREFIX, env_nested_delimiter="__", extra="forbid"
    )

    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    topics: TopicSettings = Field(default_factory=TopicSettings)
    input: InputSettings = Field(default_factory=InputSettings)
    output: OutputSettings = Field(default_factory=OutputSettings)
    metrics: MetricSettings = Field(default_factory=MetricSettings)
    batch: BatchSettings = Field(default_factory=BatchSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    retrain: RetrainSettings = Field(default_factory=RetrainSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    monitor: MonitorSettings = Field(default_factory=MonitorSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)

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
