"""Decide when to retrain, and run the trainer in a process of its own."""

import asyncio
import sys
import time
from dataclasses import dataclass

from nulog_stream.config.settings import RetrainSettings, Settings
from nulog_stream.errors import UserError
from nulog_stream.kafka.reading.seat import Seat
from nulog_stream.retraining.sample_topic import new_lines_in
from nulog_stream.retraining.serving import Serving
from nulog_stream.runtime import logs, metrics

_TRAINER_SECONDS = 1800


@dataclass
class Schedule:
    """Times are in seconds since the epoch, since a version's age outlasts any one worker."""

    settings: RetrainSettings
    started_at: float
    last_retrain: float | None = None
    sampled: bool = False
    new_lines: int = 0
    # The version that they were new to.
    version: str = ""

    def reason(self, now: float) -> str | None:
        """Why a retrain is due, or None."""
        if not self.sampled:
            return None
        if now - (self.last_retrain or self.started_at) >= self.settings.interval_seconds:
            return "interval"
        rested = not self.last_retrain or now - self.last_retrain >= self.settings.min_gap_seconds
        return "new lines" if rested and self.new_lines >= self.settings.new_lines else None


async def retrain_when_due(settings: Settings, serving: Serving) -> None:
    """Runs until it is cancelled. Only the worker that holds the seat ever trains."""
    schedule, group = Schedule(settings.retrain, time.time()), f"{settings.kafka.group_id}-trainer"
    while True:
        try:
            async with Seat(
                settings.kafka, settings.topics.sample, group, _TRAINER_SECONDS
            ) as seat:
                while True:
                    await _tick(settings, serving, seat, schedule)
        except UserError as error:
            logs.warn("cannot follow the sample: trying again", cause=error)
            await asyncio.sleep(10)


async def _tick(settings: Settings, serving: Serving, seat: Seat, schedule: Schedule) -> None:
    messages = await seat.arrivals()
    if not seat.is_ours:
        schedule.sampled, schedule.new_lines = False, 0
        return
    # Also if the trainer failed after it had published, or it would be started again and again.
    if schedule.version != serving.version:
        schedule.version, schedule.new_lines = serving.version, 0
    schedule.sampled |= bool(messages)
    schedule.new_lines += sum(new_lines_in(message, serving.version) for message in messages)
    schedule.last_retrain = max(schedule.last_retrain or 0, serving.published_at or 0) or None
    if not serving.pinned and (reason := schedule.reason(time.time())):
        logs.info("retraining", reason=reason, new_lines=schedule.new_lines)
        succeeded = await _run_trainer(settings)
        metrics.RETRAINS.labels("done" if succeeded else "failed").inc()
        schedule.last_retrain = time.time()
        if succeeded:
            schedule.sampled, schedule.new_lines = False, 0
            await seat.commit()


async def _run_trainer(settings: Settings) -> bool:
    # The settings go through a pipe, since others can read a command line.
    # -P keeps the working folder off the import path.
    command = [sys.executable, "-P", "-m", "nulog_stream.retraining.trainer"]
    try:
        # Out of the reach of Ctrl-C. In a session of its own, Linux would ignore its niceness.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, process_group=0
        )
    except OSError as error:
        logs.warn("the retrain failed: the current model serves on", cause=error)
        return False
    assert process.stdin is not None
    process.stdin.write(settings.model_dump_json().encode() + b"\n")
    try:
        await asyncio.wait([asyncio.create_task(process.wait())], timeout=_TRAINER_SECONDS)
    finally:
        if process.returncode is None:
            process.kill()
        status = await process.wait()
    if status:
        logs.warn("the retrain failed: the current model serves on", exit_status=status)
    return status == 0
