"""TLS and SASL, in the options that both client libraries take."""

import ssl
from pathlib import Path
from typing import Any

from nulog_stream.config.settings import KafkaSettings
from nulog_stream.errors import UserError


def security_options(settings: KafkaSettings) -> dict[str, Any]:
    """Files are read on each call, so a new client picks up a rotated secret."""
    transport = "SSL" if settings.uses_tls else "PLAINTEXT"
    options: dict[str, Any] = {"security_protocol": "SASL_" * bool(settings.login) + transport}
    if settings.uses_tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.login:
        options["sasl_mechanism"] = settings.login.upper()
        options["sasl_plain_username"] = settings.username
        options["sasl_plain_password"] = settings.password or _password(settings.password_file)
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    reading = "kafka.tls_ca_file"
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file or None)
        if settings.tls_cert_file:
            reading = "kafka.tls_cert_file and kafka.tls_key_file"
            # The empty password keeps OpenSSL from prompting for an encrypted key's.
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file or None, "")
    except OSError as error:
        raise UserError(f"cannot use {reading}: {error.strerror}") from None
    if not settings.tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _password(path: str) -> str:
    try:
        return Path(path).read_text("utf-8-sig", errors="replace").rstrip("\r\n")
    except OSError as error:
        raise UserError(f"cannot read kafka.password_file: {error.strerror}") from None
