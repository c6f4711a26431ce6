"""The scheduler against a fake clock, with a pretend back end."""

import random

from avaz.engine.scheduler import LIVE_AHEAD, Pace, Scheduler, Ticket


class Simulation:
    """One worker. A piece is four steps of 10 ms, each making a second of audio."""

    def __init__(self, workers=1, batch_size=1):
        self.scheduler, self.now = Scheduler(workers, batch_size), 0.0
        self.pieces, self.steps, self.made, self.stalled = {}, {}, {}, set()

    def ask(self, pace, pieces):
        ticket = self.scheduler.admit(pace, self.now)
        self.pieces[ticket], self.made[ticket] = pieces, []
        return ticket

    def turn(self):
        choice = self.scheduler.choose(self.now)
        if isinstance(choice, Ticket):
            if self.pieces[choice]:
                self.pieces[choice] -= 1
                self.steps[self.scheduler.piece_read(choice)] = 4
            else:
                self.scheduler.nothing_read(choice)
            return choice
        self.now += 0.01
        for job in choice:
            self.steps[job] -= 1
            self.scheduler.stepped(job, 1.0, not self.steps[job], self.now)
            self.made[job.ticket].append(self.now)
            if job.ticket not in self.stalled:
                self.scheduler.audio_read(job.ticket, job.ticket.unread)
        return choice

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end - 1e-9:
            self.turn()


def test_a_short_request_passes_a_long_one():
    world = Simulation()
    world.ask(Pace.PROMPT, 1000)
    world.run(0.5)
    short = world.ask(Pace.PROMPT, 1)
    world.run(0.04)
    assert len(world.made[short]) == 4


def test_a_new_long_job_shares_with_an_old_one():
    world = Simulation()
    old = world.ask(Pace.BULK, 10_000)
    world.run(20)
    before, new = len(world.made[old]), world.ask(Pace.PROMPT, 10_000)
    world.run(2)
    assert abs(len(world.made[new]) - (len(world.made[old]) - before)) < 20


def test_an_unread_stream_stops_a_few_seconds_ahead_and_resumes():
    world = Simulation()
    ticket = world.ask(Pace.LIVE, 100)
    world.stalled.add(ticket)
    world.run(1)
    assert len(world.made[ticket]) == LIVE_AHEAD
    assert not world.scheduler.has_work()
    assert world.scheduler.audio_read(ticket, 2.0)
    world.run(1)
    assert len(world.made[ticket]) == LIVE_AHEAD + 2


def test_listeners_never_run_dry_under_a_flood_of_newcomers():
    world = Simulation()
    listeners = [world.ask(Pace.LIVE, 5) for _ in range(20)]
    world.run(0.3)
    for _ in range(150):
        for _ in range(5):  # twice what the worker can do
            world.ask(Pace.PROMPT, 1)
        world.run(0.1)
    for ticket in listeners:
        times = world.made[ticket]
        assert len(times) >= 15
        assert all(time <= times[0] + heard for heard, time in enumerate(times))


def test_a_reader_who_lags_is_left_half_of_the_cores():
    def pieces_begun(unread):
        scheduler = Scheduler(workers=4, batch_size=1)
        ticket = scheduler.admit(Pace.BULK, 0.0)
        ticket.unread = unread
        while choice := scheduler.choose(0.0):
            if choice is ticket:
                scheduler.piece_read(ticket)
        return len(ticket.jobs)

    assert [pieces_begun(unread) for unread in (0, 40, 60)] == [4, 2, 0]


def test_callers_share_a_batch():
    world = Simulation(batch_size=4)
    tickets = [world.ask(Pace.LIVE, 1) for _ in range(6)]
    while isinstance(choice := world.turn(), Ticket):
        pass
    assert [job.ticket for job in choice] == tickets[:4]


def test_pieces_are_released_in_order_however_they_finish():
    for seed in range(50):
        chance, scheduler = random.Random(seed), Scheduler(workers=3, batch_size=1)
        ticket, read, running, released = scheduler.admit(Pace.BULK, 0.0), [], [], []
        while len(released) < 30:
            choice = scheduler.choose(0.0)
            if isinstance(choice, Ticket):
                read.append(scheduler.piece_read(ticket))
                continue
            running += choice
            assert len(running) <= 3 and len(ticket.jobs) <= 12
            if not choice or chance.random() < 0.5:
                job = running.pop(chance.randrange(len(running)))
                released += [done for done in scheduler.stepped(job, 1.0, chance.random() < 0.4, 0.0) if done.finished]
                scheduler.audio_read(ticket, ticket.unread)
        assert released == read[: len(released)]
