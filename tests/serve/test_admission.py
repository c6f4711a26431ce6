import asyncio
import math
import random
import time

import pytest

from avaz.serve.admission import FULL, Admission, Seat
from avaz.serve.capacity import Gauge
from avaz.serve.refusals import Refusal


def admission(queue=100):
    return Admission(Gauge(busy_at=1, fixed=True), queue)


def test_whatever_happens_no_more_is_promised_than_there_is_and_nothing_is_left():
    house, chance, served = admission(queue=20), random.Random(0), []

    async def visit():
        await asyncio.sleep(chance.uniform(0, 0.2))
        seat = Seat(chance.choice([0.05, 0.1, 0.3]), chance.choice([0.001, 0.01, math.inf]), chance.random() < 0.7)
        async with asyncio.timeout(chance.uniform(0, 0.03)):  # a hang-up, at any point
            await house.enter(seat, chance.uniform(0, 0.03))
            try:
                served.append((house.load, len(house.queue)))
                await asyncio.sleep(chance.uniform(0, 0.01))
            finally:
                house.leave(seat)

    async def crowd():
        return await asyncio.gather(*(visit() for _ in range(1000)), return_exceptions=True)

    assert {type(outcome) for outcome in asyncio.run(crowd())} <= {type(None), Refusal, TimeoutError}
    loads, queues = zip(*served, strict=True)
    assert 0.5 < max(loads) <= FULL + 1e-9
    assert max(queues) <= 20
    assert (house.seats, house.queue, house.load) == (set(), [], 0)


def test_a_newcomer_waits_only_for_a_seat_that_will_soon_be_free():
    async def story():
        house, seated = admission(), Seat(2.0, left=600)
        await house.enter(seated, 0)  # even a machine slower than real time serves one
        with pytest.raises(Refusal):
            house.enter(Seat(2.0, 1), 5).send(None)  # refused before its first wait
        seated.left = 1
        waiting = asyncio.create_task(house.enter(Seat(2.0, 1), 5))
        await asyncio.sleep(0)
        assert len(house.queue) == 1
        house.leave(seated)
        await waiting

    asyncio.run(story())


def test_files_leave_seats_for_listeners():
    async def story():
        house = admission()
        for _ in range(4):
            await house.enter(Seat(0.1, 600, live=False), 0)
        with pytest.raises(Refusal):
            await house.enter(Seat(0.1, 600, live=False), 0)
        await house.enter(Seat(0.1, 600), 0)
        assert house.load == pytest.approx(0.5)

    asyncio.run(story())


def test_the_gauge_follows_a_busy_machine_and_not_an_idle_one():
    gauge, now = Gauge(busy_at=2), time.monotonic()

    def run(seconds, speed, hungry):
        nonlocal now
        gauge.hungry = hungry
        for _ in range(10 * seconds):
            now += 0.1
            gauge.record(0.1 * speed, now)
        return gauge.speed

    assert run(20, 0.1, hungry=0) == 1
    assert run(20, 0.5, hungry=5) == pytest.approx(0.5, abs=0.01)
    assert run(300, 0.1, hungry=0) == pytest.approx(1, abs=0.01)
    assert run(20, 1.4, hungry=0) == pytest.approx(1.4, abs=0.01)
