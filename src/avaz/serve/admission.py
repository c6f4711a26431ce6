"""Who is served now, who waits a moment and who is refused.

Each stream holds a seat: the share of the machine that keeps it playing. While the shares add up to less than the
whole, the scheduler, which serves whoever runs out first, starves nobody. A download needs no rule of its own: it uses
whatever the listeners leave, and so gives its seat back early.
"""

import asyncio
import bisect
import heapq
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from avaz.serve.capacity import Gauge
from avaz.serve.refusals import overloaded

FULL = 0.85  # the rest is for first chunks, which cost more, and for jitter
FULL_OF_FILES = FULL / 2  # requests for whole files always leave seats for listeners
LONGEST_RETRY_SECONDS = 10.0


@dataclass(eq=False)
class Seat:
    cost: float
    """Seconds of the whole machine for a second of audio."""
    left: float
    """A guess at the seconds of audio still to come. Infinite while text is arriving."""
    live: bool = True


@dataclass(order=True)
class _Waiter:
    deadline: float
    seat: Seat = field(compare=False)
    called: asyncio.Event = field(compare=False, default_factory=asyncio.Event)


class Admission:
    def __init__(self, gauge: Gauge, queue_limit: int) -> None:
        self.gauge = gauge
        self.seats: set[Seat] = set()
        self.queue: list[_Waiter] = []
        self._queue_limit = queue_limit
        self._cost = self._cost_of_files = 0.0

    @property
    def load(self) -> float:
        """The share of the machine that is promised."""
        return self._cost / self.gauge.speed

    async def enter(self, seat: Seat, patience: float) -> None:
        """Take a seat. Refuse at once unless one should be free within `patience` seconds."""
        waiter = _Waiter(time.monotonic() + patience, seat)
        bisect.insort(self.queue, waiter)
        self._call_waiters()
        if waiter.called.is_set():
            return
        try:
            wait = self._expected_wait(waiter)
            if wait > patience or len(self.queue) > self._queue_limit:
                raise overloaded(min(wait - patience, LONGEST_RETRY_SECONDS))
            async with asyncio.timeout(patience):
                await waiter.called.wait()
        except BaseException as error:
            self.queue = [other for other in self.queue if other is not waiter]
            self.leave(seat)
            if isinstance(error, TimeoutError):
                raise overloaded() from None
            raise

    def leave(self, seat: Seat) -> None:
        self.seats.discard(seat)
        self._recount()
        self._call_waiters()

    def _recount(self) -> None:
        self._cost = sum(seat.cost for seat in self.seats)
        self._cost_of_files = sum(seat.cost for seat in self.seats if not seat.live)

    def _call_waiters(self) -> None:
        for waiter in list(self.queue):
            if self._files_are_full(waiter.seat):
                continue
            if self.seats and self._cost + waiter.seat.cost > FULL * self.gauge.speed:
                return
            self.queue = [other for other in self.queue if other is not waiter]
            self.seats.add(waiter.seat)
            self._recount()
            waiter.called.set()

    def _files_are_full(self, seat: Seat) -> bool:
        taken = self._cost_of_files
        return not seat.live and taken > 0 and taken + seat.cost > FULL_OF_FILES * self.gauge.speed

    def _expected_wait(self, waiter: _Waiter) -> float:
        rivals: Collection[Seat] = self.seats
        if self._files_are_full(waiter.seat):
            rivals = [seat for seat in self.seats if not seat.live]
        # Sharing the machine, each stream takes `load` seconds for a second of its audio.
        free_at = sorted(seat.left * self.load for seat in rivals)
        for earlier in self.queue:
            if earlier is waiter:
                break
            heapq.heapreplace(free_at, free_at[0] + earlier.seat.left * self.load)
        return free_at[0]
