import numpy as np

from avaz.backends.agreement import agreement_db
from avaz.backends.base import Take, run_alone
from avaz.backends.plain import PlainBackend

TINY = {"d": 32, "n_layers": 1, "n_heads": 2, "align_heads": 1, "text_conv": 1, "dur_hidden": 16, "latent_dim": 16}
VARIANTS = {
    # 8 kHz, so that the library can play it. An odd rate, a wide stage, a narrow one and a folded one.
    "tiny": {
        "acoustic": TINY | {"distilled": {"times": [0.0, 0.5]}},
        "decoder": {"ch": 64, "rates": [5, 8, 8], "kernels": [10, 16, 16], "rb_kernels": [3], "rb_dilations": [[1, 3]]},
    },
    # Every key left to its default: attention in the text stage, and positions that count words.
    "defaults": {
        "acoustic": TINY | dict.fromkeys(["text_attn", "letter_pos", "pos_scale", "text_conv"])
        | {"shared_ada": False, "distilled": {"times": [0.1]}},
        "decoder": {"ch": 16, "rates": [2, 2], "kernels": [4, 4]},
    },
    # No width is a power of two, rates are odd or 1, and kernels are not twice their rate.
    "odd": {
        "acoustic": TINY | {
            "d": 36, "n_heads": 3, "align_heads": 2, "ff_mult": 3, "dur_hidden": 21, "latent_dim": 7,
            "lookback": 0, "lookahead": 2, "text_conv": 0, "distilled": {"times": [0.0, 0.3, 0.9]},
        },
        "decoder": {
            "ch": 44, "rates": [3, 1, 4, 2], "kernels": [8, 2, 4, 7],
            "rb_kernels": [1, 7, 3, 3], "rb_dilations": [[1], [2], [1, 4], [1]],
        },
        "plain_weights": True,
    },
    # A residual block that reaches too far for one tile.
    "far": {
        "acoustic": TINY | {"distilled": {"times": [0.0]}},
        "decoder": {"ch": 64, "rates": [4], "kernels": [8], "rb_kernels": [9], "rb_dilations": [[1, 9, 9, 20]]},
    },
}  # fmt: skip


def takes():
    return [
        Take("bir çay, lütfen!", speed=1.0, seed=3, index=0),
        Take("o.", speed=0.5, seed=2**70 + 5, index=4),
        Take("é üç kez çaldı mı?", speed=2.5, seed=0, index=1),
    ]


def alone(backend, take):
    return np.concatenate(list(run_alone(backend, take)))


def plainly(model, take):
    """Its words' frames and its audio, from the plain back end."""
    take = Take(take.text, take.speed, take.seed, take.index)
    audio = alone(PlainBackend(model), take)
    return take.word_frames, audio


def run(runner, batch):
    thoughts = runner.think(batch)
    audio = runner.decode([thought.latents for thought in thoughts])()
    return [(thought.word_frames, np.array(own)) for thought, own in zip(thoughts, audio, strict=True)]


def worst_db(model, runner, batch):
    """The batch's lowest agreement with the plain back end. Its words must last exactly as long."""
    figures = []
    for take, (word_frames, audio) in zip(batch, run(runner, batch), strict=True):
        wanted_frames, wanted = plainly(model, take)
        assert word_frames == wanted_frames
        figures.append(agreement_db(wanted, audio))
    return min(figures)
