"""Runs takes on the kernels, a few milliseconds at a time."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from avaz.backends.base import Crew, Take, run_alone
from avaz.backends.cpu import calls, native
from avaz.backends.cpu.lower import Lowering
from avaz.backends.cpu.memory import Workspaces
from avaz.backends.cpu.network import Chunk, Network, Team, Work, make_generator, trace_generator
from avaz.backends.cpu.program import Program
from avaz.backends.cpu.target import LANES, TARGET, usable_cores
from avaz.backends.precision import choose_layers, remembered_layers
from avaz.models.ema import EmaModel
from avaz.models.ema.timeline import Timeline
from avaz.speech import Samples

STEP_COST = 30_000_000 * LANES  # about 5 ms of one core: the longest that a newcomer waits for it
MAX_MEMBERS = 8  # one piece has too few rows to keep more threads busy


class CpuBackend:
    device = "cpu"
    batch_size = 1  # a sentence's rows already fill the vector units

    def __init__(self, model: EmaModel, threads: int | None = None, precision: str = "auto") -> None:
        self.workers = threads or usable_cores()
        self._members = min(MAX_MEMBERS, usable_cores())
        self._network = Network(model, Workspaces(kept=self.workers))
        self.integer_layers: list[int] = []
        if precision == "auto" and TARGET.has_pair_products:
            self.integer_layers = remembered_layers(model, native.cache_folder(), lambda: self._try_integers(model))
        self._generator = make_generator(model, Lowering(), self.integer_layers)

    def _try_integers(self, model: EmaModel) -> list[int]:
        """16-bit products run at twice the rate, but keep only about 75 dB, which some weights magnify."""
        lowering = Lowering()

        def say(layers: Collection[int], texts: Sequence[str]) -> list[Samples]:
            self._generator = make_generator(model, lowering, layers)
            takes = [Take(text, speed=1.0, seed=0, index=0) for text in texts]
            return [np.concatenate(list(run_alone(self, take))) for take in takes]

        _, layers = trace_generator(model)
        return choose_layers([sum(node.args["weight"].size for node in nodes) for nodes in layers], say)

    def warm_up(self, batch_size: int | None) -> None:
        """Everything was prepared on loading."""

    def advance(self, takes: Sequence[Take], crew: Crew) -> None:
        for take in takes:
            take.progress = take.progress or _Speaking(self._network, self._generator, take)
            take.progress.advance(take, crew, min(self._members, crew.available()))


class _Speaking:
    def __init__(self, network: Network, generator: Program, take: Take) -> None:
        self._team = Team()
        # A copy: with no cycle back to the take, a cancelled one gives up its memory at once.
        self._items = network.speak(replace(take), generator, self._team)
        self._unfinished: Work | None = None

    def advance(self, take: Take, crew: Crew, members: int) -> None:
        """Go on until there is new audio, or the step's share of work is done."""
        self._team.members, budget = members, STEP_COST * members
        while True:
            item, self._unfinished = self._unfinished or next(self._items), None
            match item:
                case Timeline():
                    take.word_frames = item.word_frames.tolist()
                case Chunk(audio, final):
                    take.audio += [audio] if len(audio) else []
                    take.finished, take.progress = final, None if final else self
                    return
                case Work(planned, workspace):
                    costs = np.cumsum(planned[:, calls.COST])
                    count = min(len(planned), int(np.searchsorted(costs, budget)) + 1)
                    calls.run(planned[:count], workspace, crew, members)
                    budget -= int(costs[count - 1])
                    if count < len(planned):
                        self._unfinished = Work(planned[count:], workspace)
                        return
