"""An EMA-family network as programs, and the order in which they say a piece."""

from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avaz.backends.base import Take
from avaz.backends.cpu.calls import Calls
from avaz.backends.cpu.fuse import reachable
from avaz.backends.cpu.lower import Lowering
from avaz.backends.cpu.memory import Floats, Workspace, Workspaces, address, stride_for
from avaz.backends.cpu.program import Program, Progress
from avaz.backends.cpu.target import LANES
from avaz.backends.cpu.trace import Feeds, Node, Tracer, source
from avaz.backends.plain import PlainOps
from avaz.models.ema import EmaModel, acoustic, decoder
from avaz.models.ema.timeline import Timeline, lay_out, letter_ids
from avaz.models.ops import Places, Weights
from avaz.randomness import noise

# The decoder holds back up to 18 frames, and a first chunk should last 200 ms. The next ones grow slowly enough that a
# machine only three times faster than real time keeps ahead.
URGENT_CHUNK_FRAMES = (24, 18, 54)
CHUNK_FRAMES = 128
TILE_FLOATS = 3000 * LANES  # of one tensor on one thread: a stage's few live tensors then fit in L2
LEAST_TILE_ROWS = 1536  # wide stages need this many to pay for reading their weights


class Work(NamedTuple):
    calls: Calls
    workspace: Workspace


class Chunk(NamedTuple):
    audio: Floats
    final: bool


@dataclass
class Team:
    members: int = 1
    """How many threads are on the piece just now."""


def trace_generator(model: EmaModel) -> tuple[Node, list[list[Node]]]:
    """The aligner and the sampler; and their linear layers, each with its node in every step."""
    config, weights, ops = model.acoustic, Weights(model.acoustic_weights), Tracer()
    letters, frames = (Places(source(f"{of}_position"), source(f"{of}_word")) for of in ("letter", "frame"))
    condition = acoustic.align(ops, config, weights, source("features", config.d), letters, frames)
    fresh = [source(f"noise_{step}", config.latent_dim) for step in range(len(config.times))]
    latents = acoustic.sample(ops, config, weights, condition, fresh)
    layers: dict[int, list[Node]] = {}
    for node in reachable([latents]):
        if node.op == "conv":
            layers.setdefault(address(node.args["weight"]), []).append(node)
    return latents, list(layers.values())


def make_generator(model: EmaModel, lowering: Lowering, integer_layers: Collection[int]) -> Program:
    latents, layers = trace_generator(model)
    for layer in integer_layers:
        for node in layers[layer]:
            node.args["integers"] = True
    return Program(lowering, [latents])


class Network:
    def __init__(self, model: EmaModel, workspaces: Workspaces) -> None:
        self._model, self._workspaces, lowering = model, workspaces, Lowering()
        config, weights, ops = model.acoustic, Weights(model.acoustic_weights), Tracer()
        features = acoustic.encode_text(ops, config, weights, source("ids"))
        self._text = Program(lowering, [features, acoustic.predict_log_durations(ops, weights, features)])

        self._stages: list[Program] = []
        self._tiles: list[int] = []
        channels = model.decoder.latent_dim
        for stage, rate in enumerate((1, *model.decoder.rates)):
            x = decoder.decode_stage(ops, model.decoder, Weights(model.decoder_weights), stage, source("x", channels))
            self._stages.append(Program(lowering, [x], streams=True))
            channels = model.decoder.ch >> stage
            self._tiles.append(max(1, max(LEAST_TILE_ROWS, TILE_FLOATS // stride_for(channels)) // rate))

    def speak(self, take: Take, generator: Program, team: Team) -> Iterator[Work | Timeline | Chunk]:
        """Work that is yielded must be run before the next item is asked for."""
        config = self._model.acoustic
        features, log_durations = yield from self._whole(self._text, {"ids": letter_ids(config, take.text)})
        timeline = lay_out(config, take.text, acoustic.frames_per_letter(PlainOps(), log_durations), take.speed)
        yield timeline

        fresh = noise(take.seed, take.index, (len(config.times), timeline.length, config.latent_dim))
        feeds = {"features": features} | {f"noise_{step}": values for step, values in enumerate(fresh)}
        for of, places in (("letter", timeline.letters), ("frame", timeline.frames)):
            feeds |= {f"{of}_position": places.position, f"{of}_word": places.word}
        (latents,) = yield from self._whole(generator, feeds)
        yield from self._decode(latents, take.urgent, team)

    def _whole(self, program: Program, feeds: Feeds) -> Generator[Work, None, list[Floats]]:
        with self._workspaces.borrow() as workspace:
            calls, outputs = program.plan(program.start(), program.place(feeds, workspace), workspace)
            yield Work(calls, workspace)
            return [rows.values.copy() for rows in outputs]

    def _decode(self, latents: Floats, urgent: bool, team: Team) -> Iterator[Work | Chunk]:
        progress = [stage.start() for stage in self._stages]
        samples_left = len(latents) * self._model.decoder.hop
        for start, end in _chunks(len(latents), urgent):
            final = end == len(latents)
            audio = (yield from self._decode_chunk(progress, latents[start:end], final, team))[:samples_left]
            samples_left -= len(audio)
            yield Chunk(audio, final)

    def _decode_chunk(
        self, progress: list[Progress], latents: Floats, final: bool, team: Team
    ) -> Generator[Work, None, Floats]:
        """A generator of its own, so that a stream that waits for its reader holds no workspace."""
        readers, planned = [*self._stages[1:], None], []
        with self._workspaces.borrow() as workspace:
            rows = self._stages[0].place({"x": latents}, workspace)
            for i, stage in enumerate(self._stages):
                tile = self._tiles[i] * team.members
                calls, rows = stage.plan(
                    progress[i], rows, workspace, final=final, tile=tile, into=i % 2, reader=readers[i]
                )
                planned.append(calls)
            yield Work(np.concatenate(planned), workspace)
            return rows[0].values[:, 0].copy()


def _chunks(frames: int, urgent: bool) -> Iterator[tuple[int, int]]:
    """Chunks of about the same length, which a waiting listener gets after a few short ones."""
    start = 0
    for length in URGENT_CHUNK_FRAMES if urgent else ():
        if start + length < frames:
            yield start, start + length
            start += length
        else:
            break
    for left in range(-(-(frames - start) // CHUNK_FRAMES), 0, -1):
        end = start + (frames - start) // left
        yield start, end
        start = end
