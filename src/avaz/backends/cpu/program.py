"""A lowered graph, laid out in memory and ready to plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from avaz.backends.cpu import planner
from avaz.backends.cpu.calls import CALL_WORDS, Calls, callable_kernel
from avaz.backends.cpu.kernels import OVERRUN_ROWS
from avaz.backends.cpu.lower import Lowering, Step
from avaz.backends.cpu.memory import LINE, Floats, Workspace, address, round_up
from avaz.backends.cpu.trace import Feeds, Node

MARGIN = 8 * LINE  # for kernels that run past the end by vectors, not rows
PAGE = 1024
SLOT_SKEW = 9 * LINE  # so that the same row of different slots does not fall in the same cache set


@dataclass(frozen=True)
class Rows:
    """Rows in a workspace, with room around them for whichever program reads them."""

    buffer: Floats
    start: int
    count: int
    channels: int
    stride: int

    @property
    def values(self) -> Floats:
        rows = self.buffer[self.start : self.start + self.count * self.stride]
        return rows.reshape(self.count, self.stride)[:, : self.channels]


@dataclass
class Progress:
    """All that a program remembers of one sequence between chunks."""

    state: Calls
    tails: Floats
    fresh: bool = True


class Program:
    def __init__(self, lowering: Lowering, graph: Sequence[Node], *, streams: bool = False) -> None:
        """A program that `streams` takes its one source in chunks. Any other takes whole sequences."""
        steps, outputs = lowering.lower(graph)
        self._lowering = lowering  # it holds the weights
        self._steps, self._outputs = steps, outputs
        self._sources = [step for step in steps if step.make]
        self._numbers = {step: number for number, step in enumerate(steps)}
        self._keeps, pads = _margins(steps, streams)
        slots = _assign_slots(steps, {*self._sources, *outputs})

        self._table = np.zeros((len(steps), planner.STEP_WORDS), np.int64)
        self._tail_floats = 0
        for row, step in zip(self._table, steps, strict=True):
            row[: planner.INPUTS] = (
                step.kernel, len(step.inputs), step.before, step.after, step.group, step.rate, step.crop, step.extra,
                step.stride, step.cost, self._keeps[step], self._tail_floats, pads[step], slots.get(step, -1),
            )  # fmt: skip
            row[planner.INPUTS :][: len(step.inputs)] = [self._numbers[x] if x else -1 for x in step.inputs]
            row[planner.SETTINGS :][: len(step.settings)] = step.settings
            self._tail_floats += self._keeps[step] * step.stride

        self._rate = max(step.rate for step in steps)
        self._lag = sum(step.after + step.group + step.crop + step.rate for step in steps if _delays(step))
        self._spare_rows = max(self._keeps.values()) + max(pads.values()) + OVERRUN_ROWS
        self._slots = max(slots.values(), default=-1) + 1
        self._slot_stride = max((step.stride for step in slots), default=0)
        self._scratch = [max(step.scratch[i] for step in steps) for i in range(2)]
        self._plan = callable_kernel(planner.plan_calls, 10)

    def start(self) -> Progress:
        state = np.zeros((len(self._steps), planner.STATE_WORDS), np.int64)
        state[:, planner.DONE] = -self._table[:, planner.CROP]
        return Progress(state, np.empty(self._tail_floats + 1, np.float32))

    def place(self, feeds: Feeds, workspace: Workspace) -> list[Rows]:
        """Make the sources' rows, and put them where `plan` can use them."""
        made = [step.make(feeds) for step in self._sources if step.make]
        placed = self._rows(self._sources, [len(values) for values in made], workspace, "sources")
        for rows, values in zip(placed, made, strict=True):
            rows.values[...] = values
        return placed

    def plan(
        self,
        progress: Progress,
        sources: Sequence[Rows],
        workspace: Workspace,
        *,
        final: bool = True,
        tile: int | None = None,
        into: object = "outputs",
        reader: "Program | None" = None,
    ) -> tuple[Calls, list[Rows]]:
        """The calls that take in these rows, `tile` at a time, and the rows that they will make.

        Those lie in the workspace's buffer named `into`, with room around them for their `reader`.
        """
        longest = max(rows.count for rows in sources)
        tiles = max(1, -(-longest // tile)) if tile else 1
        tile = -(-longest // tiles)
        most = [longest * self._rate + self._lag] * len(self._outputs)
        outputs = self._rows(self._outputs, most, workspace, into, reader._spare_rows if reader else 0)
        for step, rows in zip([*self._sources, *self._outputs], [*sources, *outputs], strict=True):
            progress.state[self._numbers[step], planner.PORT :] = address(rows.buffer) + rows.start, rows.count

        slot_rows = tile * self._rate + self._lag + self._spare_rows
        slot_size = round_up(slot_rows * self._slot_stride + MARGIN, PAGE) + SLOT_SKEW
        slots = workspace.buffer("slots", self._slots * slot_size)
        workspace.scratch_floats = max(workspace.scratch_floats, self._scratch[0] + self._scratch[1] * longest)

        calls = np.zeros((len(self._steps) * (tiles + planner.CALLS_PER_STEP) + tiles + 1, CALL_WORDS), np.int64)
        memory = address(progress.state), address(progress.tails), address(slots), slot_size
        count = self._plan(address(self._table), len(self._steps), *memory, tile, progress.fresh, final, address(calls))
        progress.fresh = False
        made = [int(progress.state[self._numbers[step], planner.PORT_ROWS]) for step in self._outputs]
        return calls[:count], [
            Rows(rows.buffer, rows.start, count, rows.channels, rows.stride)
            for rows, count in zip(outputs, made, strict=True)
        ]

    def _rows(
        self, steps: list[Step], counts: list[int], workspace: Workspace, name: object, spare: int = 0
    ) -> list[Rows]:
        starts, end = [], 0
        for step, count in zip(steps, counts, strict=True):
            margin = round_up(max(spare, self._spare_rows) * step.stride + MARGIN, LINE)
            starts.append(end + margin)
            end = starts[-1] + round_up(count * step.stride, LINE) + margin
        buffer = workspace.buffer(name, end)
        return [
            Rows(buffer, start, count, step.channels, step.stride)
            for step, start, count in zip(steps, starts, counts, strict=True)
        ]


def _delays(step: Step) -> bool:
    return step.after > 0 or step.group > 1 or step.rate > 1 or step.before > 0


def _margins(steps: list[Step], streams: bool) -> tuple[dict[Step, int], dict[Step, int]]:
    """For each step, the rows that its readers need before its newest, and past its last."""
    numbers = {step: number for number, step in enumerate(steps)}

    @cache
    def trails(step: Step, other: Step) -> int:
        """At most how many rows `step` is behind `other`."""
        if step is other or step.rate > 1 or (other.rate > 1 and numbers[step] < numbers[other]):
            return 0
        if numbers[step] < numbers[other]:
            return min(trails(step, x) for x in other.inputs if x)
        return max(trails(x, other) for x in step.inputs if x) + step.after + step.group - 1

    keeps, pads = dict.fromkeys(steps, 0), dict.fromkeys(steps, 0)
    for step in steps:
        for i, x in enumerate(step.inputs):
            if x is not None:
                needed = (0 if i else step.before) + (trails(step, x) if streams else 0)
                # Whole cache lines, so that new rows start on one.
                keeps[x] = max(keeps[x], round_up(needed, max(1, LINE // x.stride)))
                if i == 0 and _delays(step):
                    pads[x] = max(pads[x], max(step.before, step.after) + step.group)
    return keeps, pads


def _assign_slots(steps: list[Step], ports: set[Step]) -> dict[Step, int]:
    """A slot is reused as soon as its last reader has run, the most recently freed first."""
    last_reader = {x: step for step in steps for x in step.inputs}
    slots: dict[Step, int] = {}
    free: list[int] = []
    opened = 0
    for step in steps:
        if step not in ports:
            if not free:
                free, opened = [opened], opened + 1
            slots[step] = free.pop()
        free += [slots[x] for x in dict.fromkeys(step.inputs) if x in slots and last_reader[x] is step]
    return slots
