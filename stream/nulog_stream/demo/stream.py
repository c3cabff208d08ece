"""The demo's pipeline on a broker: a worker, the monitor, and a shop that keeps logging."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import orjson

from nulog_stream.client.sending import send_lines
from nulog_stream.config.settings import KafkaSettings, Settings
from nulog_stream.demo.shop import TICKS_PER_SECOND, Shop
from nulog_stream.errors import UserError
from nulog_stream.kafka.topics import create_input
from nulog_stream.records.topics import ensure_topics

_SETTINGS = {
    "NULOG_HTTP__PORT": "0",
    "NULOG_MONITOR__PORT": "0",
    # Short, so that there is something to see within a minute.
    "NULOG_MONITOR__WINDOW_SECONDS": "2",
    "NULOG_MONITOR__GRACE_SECONDS": "1",
}


class DemoStream(ExitStack):
    """It ignores the environment's and the folder's settings, so it cannot reach a real cluster."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self.settings = Settings.model_construct(kafka=KafkaSettings(bootstrap_servers=address))
        self.incident = False
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stop = threading.Event()

    def start(self) -> str:
        """Returns the page's address, once the monitor serves it."""
        create_input(self.settings.kafka, self.settings.topics.input)
        ensure_topics(self.settings)
        self._spawn("run")
        self._spawn("monitor")
        sender = self.enter_context(ThreadPoolExecutor(1))
        self.callback(self._stop.set)
        self._sending = sender.submit(send_lines, self.settings, self._ticks(), print)
        while True:
            for line in (self._folder / "monitor").read_bytes().splitlines(keepends=True):
                if b'"serving the page"' in line and line.endswith(b"\n"):
                    return str(orjson.loads(line)["address"])
            self.wait(0.1)

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.1)
            self.check()

    def check(self) -> None:
        """Raises `UserError` if a part has stopped."""
        for command, process in self._processes.items():
            if process.poll() is not None:
                said = (self._folder / command).read_text(errors="replace")[-300:]
                raise UserError(f"the demo's `nulog {command}` stopped: {said}")
        if self._sending.done():
            self._sending.result()

    def _ticks(self) -> Iterator[tuple[str, list[bytes]]]:
        shop, due = Shop(), time.monotonic()
        while not self._stop.wait(max(due - time.monotonic(), 0)):
            yield "demo", shop.tick(incident=self.incident)
            # No catching up after a pause, which would be a spike.
            due = max(due + 1 / TICKS_PER_SECOND, time.monotonic())

    def _spawn(self, command: str) -> None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("NULOG_")}
        env |= _SETTINGS | {"NULOG_KAFKA__BOOTSTRAP_SERVERS": self.settings.kafka.bootstrap_servers}
        log = self.enter_context((self._folder / command).open("wb"))
        arguments = [sys.executable, "-m", "nulog_stream", command]
        process = subprocess.Popen(arguments, env=env, cwd=self._folder, stderr=log)
        self._processes[command] = self.enter_context(process)
        self.callback(process.terminate)
