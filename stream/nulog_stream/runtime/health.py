"""/healthz, /readyz and /metrics."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from prometheus_client import MetricsHandler

from nulog_stream.config.settings import HttpSettings
from nulog_stream.runtime import logs

_STUCK_SECONDS = 120


class Health:
    """Alive while the work loop turns or waits for the broker: a restart cures only a hang."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.ready = False
        self._clock = clock
        self._busy = False
        self._last_beat = clock()

    async def keep_beating(self) -> None:
        """Shows that the event loop turns. It holds still while a batch is with the model."""
        while True:
            if not self._busy:
                self._last_beat = self._clock()
            await asyncio.sleep(1)

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy, self._last_beat = False, self._clock()

    @property
    def alive(self) -> bool:
        return self._clock() - self._last_beat < _STUCK_SECONDS


@contextmanager
def serve(health: Health, settings: HttpSettings) -> Iterator[None]:
    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
                return
            probes = {"/healthz": health.alive, "/readyz": health.alive and health.ready}
            status = HTTPStatus.OK if probes.get(path) else HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(status if path in probes else HTTPStatus.NOT_FOUND)
            self.send_header("Content-Length", "0")
            self.end_headers()

    try:
        server = ThreadingHTTPServer((settings.host, settings.port), Handler)
    except OSError as error:
        # A second worker on one machine meets this, and its lines matter more than its metrics.
        logs.warn("not serving probes or metrics: set http.port", port=settings.port, cause=error)
        yield
        return
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        logs.info("serving probes and metrics", host=settings.host, port=server.server_port)
        try:
            yield
        finally:
            server.shutdown()
