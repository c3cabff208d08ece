"""One receiver: which alerts it wants, and one try at telling it. No error shows its address."""

import os
import ssl
from collections.abc import Sequence
from http.client import responses

import aiohttp
import orjson
from msgspec import Raw
from yarl import URL

from nulog_model.text.wildcard import WILDCARD
from nulog_stream.changes.judging import Alert
from nulog_stream.config.rules import AlertSettings, ReceiverSettings, web_address
from nulog_stream.errors import UserError
from nulog_stream.kafka.security import read_secret
from nulog_stream.monitor.notifications import bodies
from nulog_stream.monitor.notifications.bodies import Notice
from nulog_stream.records.record import RawRecord
from nulog_stream.records.rules.choosing import Chooser
from nulog_stream.records.rules.values import Row

_ANSWER_SECONDS = 10
_ALERTS_PATH = "/api/v2/alerts"
# Slack splits a message of over 4,000 characters.
_NOTICES_IN_REQUEST = {"alertmanager": 64, "slack": 4, "json": 1}


class DeliveryError(Exception):
    def __init__(self, cause: str, retry_seconds: float = 0) -> None:
        """`retry_seconds` is how long the receiver asked to be left alone."""
        super().__init__(cause)
        self.retry_seconds = retry_seconds


class Receiver:
    def __init__(self, name: str, settings: ReceiverSettings) -> None:
        """Raises `UserError` for settings that cannot work."""
        self.name, self._settings, self._place = name, settings, f"alerts.receivers.{name}"
        self.chooser = Chooser(settings.match, f"setting {self._place}.match.")
        self.most_notices = _NOTICES_IN_REQUEST[settings.kind]
        self.needs_repeats = settings.kind == "alertmanager"
        self._request()

    def wants(self, alert: Alert) -> bool:
        """An alert is chosen as a record of any of its services, with its own keys as fields."""
        text, fields, level = alert["template"], orjson.dumps(alert), alert.get("level")
        records = (
            RawRecord(
                id=alert["id"],
                service=service,
                level=level if isinstance(level, str) else None,
                template=text,
                template_id=alert["template_id"],
                params=(WILDCARD,) * text.count(WILDCARD),
                fields=Raw(fields),
            )
            for service in bodies.services_of(alert) or (None,)
        )
        return any(self.chooser.chooses(Row(fields, record)) for record in records)

    async def send(self, session: aiohttp.ClientSession, notices: Sequence[Notice]) -> None:
        """Raises `DeliveryError`. At most `most_notices` go in one request."""
        try:
            url, headers = self._request()
            body = orjson.dumps(self._body(notices))
            # A redirect would take the token elsewhere, and turn the POST into a GET.
            async with session.post(url, data=body, headers=headers, allow_redirects=False) as got:
                status, wait = got.status, got.headers.get("Retry-After", "")
        except (UserError, aiohttp.ClientError, OSError, ValueError) as error:
            raise DeliveryError(_cause(error)) from None
        if not 200 <= status < 300:
            cause = f"it answered {status} {responses.get(status, '')}".rstrip()
            raise DeliveryError(cause, float(wait) if wait.isdecimal() else 0)

    def _body(self, notices: Sequence[Notice]) -> object:
        match self._settings.kind:
            case "alertmanager":
                return [
                    bodies.for_alertmanager(notice, self._settings.labels) for notice in notices
                ]
            case "slack":
                return bodies.for_chat(notices)
            case "json":
                return bodies.for_webhook(*notices)

    def _request(self) -> tuple[URL, dict[str, str]]:
        """The files are read each time, so that a secret can be rotated."""
        settings, token = self._settings, self._secret("token")
        try:
            url = URL(web_address(self._secret("url")))
        except ValueError:
            raise UserError(f"setting {self._place}: its url is no http or https address") from None
        if not url:
            variable = f"NULOG_{self._place.upper().replace('.', '__')}__URL"
            raise UserError(f"setting {self._place}: give it url, url_file or {variable}")
        if token and url.user:
            raise UserError(f"setting {self._place}: give it a token or a user in url, not both")
        if settings.kind == "alertmanager":
            path = url.path.rstrip("/").removesuffix(_ALERTS_PATH) + _ALERTS_PATH
            url = url.with_path(path, keep_query=True)
        login = {"Authorization": f"Bearer {token}"} if token else {}
        return url, {"Content-Type": "application/json"} | login

    def _secret(self, key: str) -> str:
        given, path = getattr(self._settings, key), getattr(self._settings, f"{key}_file")
        return str(given or (path and read_secret(path, f"{self._place}.{key}_file"))).strip()


def receivers_of(settings: AlertSettings) -> list[Receiver]:
    return [Receiver(name, own) for name, own in settings.receivers.items()]


def open_session() -> aiohttp.ClientSession:
    """It goes through the proxy that the environment names."""
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_ANSWER_SECONDS), trust_env=True)


def _cause(error: Exception) -> str:
    """The client's own texts quote the address."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"it did not answer in {_ANSWER_SECONDS} seconds"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate cannot be verified: SSL_CERT_FILE names those to trust"
    if isinstance(error, ssl.SSLError):
        return "TLS failed: check that it speaks https"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host's name is not known"
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else type(error).__name__
