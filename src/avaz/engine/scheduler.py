"""Decides what to work on next: whoever runs out of audio first. No tensors, threads or clocks live here."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from heapq import nsmallest

LIVE_AHEAD = 3.0  # seconds of unread audio at which a stream stops being computed
BULK_AHEAD = 15.0  # the same for each piece in flight, when nobody is listening
MAX_LEAD = 10.0  # callers this far ahead take turns, so an old long job is not starved by a new one
LOW_BUFFER = 0.5  # a listener with less than this left goes before any newcomer
PIECES_AHEAD = 4  # finished pieces may wait for an earlier one, up to this many for each one in flight

Rank = tuple[int, float]


class Pace(Enum):
    LIVE = "somebody listens as it is made"
    PROMPT = "somebody waits for all of it"
    BULK = "it may wait for anyone who is in a hurry"


@dataclass(eq=False)
class Ticket:
    """One request, as far as scheduling goes."""

    pace: Pace
    due: float
    """When its audio so far would have been played."""
    voice: object = None
    """Only jobs of one voice share a batch."""
    jobs: deque["Job"] = field(default_factory=deque)
    """Its pieces in order, from the first that is not wholly in the outbox."""
    unread: float = 0.0
    playing: bool = False
    has_text: bool = True
    reading: bool = False


@dataclass(eq=False)
class Job:
    """One piece of a request."""

    ticket: Ticket
    due: float
    """Moves only when the job makes audio, so that work in progress is finished before its like is begun."""
    held: float = 0.0
    """Seconds made that wait for an earlier piece."""
    running: bool = False
    finished: bool = False


class Scheduler:
    def __init__(self, workers: int, batch_size: int) -> None:
        self.batch_size = batch_size
        self._workers = workers
        self._tickets: dict[Ticket, None] = {}

    def __len__(self) -> int:
        return len(self._tickets)

    def admit(self, pace: Pace, now: float, voice: object = None) -> Ticket:
        ticket = Ticket(pace, now + MAX_LEAD if pace is Pace.BULK else now, voice)
        self._tickets[ticket] = None
        return ticket

    def remove(self, ticket: Ticket) -> None:
        self._tickets.pop(ticket, None)

    def choose(self, now: float) -> Ticket | list[Job]:
        """A ticket whose next piece should be read, or else the jobs to run together. Empty if there is no work."""
        jobs = nsmallest(self.batch_size, self.runnable(), key=lambda job: self._rank(job.ticket, job.due, now))
        jobs = [job for job in jobs if job.ticket.voice is jobs[0].ticket.voice]
        wanting = [ticket for ticket in self._tickets if self._wants_piece(ticket)]
        if wanting:
            ticket = min(wanting, key=lambda ticket: self._rank(ticket, ticket.due, now))
            if len(jobs) < self.batch_size or (
                self._rank(ticket, ticket.due, now) < self._rank(jobs[0].ticket, jobs[0].due, now)
            ):
                ticket.reading, ticket.has_text = True, False
                return ticket
        for job in jobs:
            job.running = True
        return jobs

    def has_work(self) -> bool:
        return any(map(self._wants_piece, self._tickets)) or bool(self.runnable())

    def piece_read(self, ticket: Ticket) -> Job:
        ticket.reading, ticket.has_text = False, True
        ticket.jobs.append(Job(ticket, ticket.due))
        return ticket.jobs[-1]

    def nothing_read(self, ticket: Ticket) -> None:
        ticket.reading = False

    def text_arrived(self, ticket: Ticket) -> None:
        ticket.has_text = True

    def stepped(self, job: Job, seconds: float, finished: bool, now: float) -> list[Job]:
        """Record a step. Returns the jobs, in order, whose audio may now go to the outbox."""
        ticket = job.ticket
        job.running, job.finished = False, finished
        job.held += seconds
        released = []
        while ticket.jobs:
            head = ticket.jobs[0]
            released.append(head)
            if head.held:
                ticket.due = min(max(ticket.due, now) + head.held, now + MAX_LEAD)
                ticket.unread += head.held
                ticket.playing, head.held = True, 0.0
            if not head.finished:
                break
            ticket.jobs.popleft()
        if seconds:
            job.due = ticket.due
        return released

    def audio_read(self, ticket: Ticket, seconds: float) -> bool:
        """Returns whether that lets its work go on."""
        was_full = ticket.unread >= self._ahead(ticket)
        ticket.unread -= seconds
        return was_full and ticket.unread < self._ahead(ticket)

    @staticmethod
    def is_low(ticket: Ticket, now: float) -> bool:
        """Whether a listener has little or nothing left to hear."""
        return ticket.pace is Pace.LIVE and ticket.due - now < LOW_BUFFER

    def reader_lags(self, ticket: Ticket) -> bool:
        """Then more cores would not help, and the reader, who may be encoding, has better use for them."""
        return ticket.unread > self._ahead(ticket) / 2

    def in_flight(self, ticket: Ticket) -> int:
        """A listener gets every free core on one piece; others get a piece on each."""
        return 1 if ticket.pace is Pace.LIVE else self._workers * self.batch_size

    def _ahead(self, ticket: Ticket) -> float:
        return LIVE_AHEAD if ticket.pace is Pace.LIVE else BULK_AHEAD * self.in_flight(ticket)

    def runnable(self) -> list[Job]:
        return [
            job
            for ticket in self._tickets
            if ticket.jobs and ticket.unread < self._ahead(ticket)
            for job in ticket.jobs
            if not job.running and not job.finished
        ]

    def _wants_piece(self, ticket: Ticket) -> bool:
        if ticket.reading or not ticket.has_text or ticket.unread >= self._ahead(ticket):
            return False
        width = self.in_flight(ticket)
        if self.reader_lags(ticket):
            width = min(width, max(1, self._workers // 2) * self.batch_size)
        return len(ticket.jobs) < PIECES_AHEAD * width and sum(not job.finished for job in ticket.jobs) < width

    def _rank(self, ticket: Ticket, due: float, now: float) -> Rank:
        return (0 if ticket.playing and self.is_low(ticket, now) else 1, due)
