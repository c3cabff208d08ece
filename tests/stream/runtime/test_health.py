import asyncio

from nulog_stream.runtime.health import Health


def test_waiting_for_a_broker_is_healthy_and_a_hung_batch_is_not():
    now = 0
    health = Health(clock=lambda: now)

    async def alive_after_an_hour():
        nonlocal now
        now += 3600
        beating = asyncio.create_task(health.keep_beating())
        await asyncio.sleep(0)
        beating.cancel()
        return health.alive

    assert asyncio.run(alive_after_an_hour())
    with health.busy():
        assert not asyncio.run(alive_after_an_hour())
    assert health.alive
