"""Folds scales, shifts, residuals and activations into the nodes that make their inputs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from avaz.backends.cpu.trace import Node

MIX_INPUTS = 3


def reachable(outputs: Sequence[Node]) -> list[Node]:
    """Every node that the outputs need: the sources, and then the rest in the order that they can run."""
    seen, waiting = set(outputs), list(outputs)
    while waiting:
        node = waiting.pop()
        for needed in (*node.inputs, node.residual):
            if needed is not None and needed not in seen:
                seen.add(needed)
                waiting.append(needed)
    return sorted(seen, key=lambda node: (node.op != "source", node.order))


def fuse(outputs: Sequence[Node]) -> list[Node]:
    """Rewrites the graph in place, and returns its outputs.

    A `leaky_relu` node stays, but only as a name for its input's memory, which now holds the activated values.
    """
    nodes = reachable(outputs)
    uses = Counter([*outputs, *(needed for node in nodes for needed in node.inputs)])
    became: dict[Node, Node] = {}
    for node in nodes:
        node.inputs = [became[needed] for needed in node.inputs]
        became[node] = fused = _fuse_one(node, [needed for needed in node.inputs if uses[needed] == 1])
        uses[fused], fused.order = uses[node], node.order
    return [became[node] for node in outputs]


def _fuse_one(node: Node, private: list[Node]) -> Node:
    """`private` are the inputs that nothing else reads, which may be changed."""
    open_ended = [x for x in private if x.residual is None and x.slope == 1]
    match node.op, node.inputs:
        case "scale", [x] if np.ndim(node.args["by"]) == 0 and node.args["by"] == 1 and private:
            return x
        case "scale", [x] if x in open_ended and x.op in ("conv", "norm"):
            x.scale, x.bias = x.scale * node.args["by"], x.bias * node.args["by"]
            return x
        case "scale", [x] if np.ndim(node.args["by"]) == 0:
            return _mix(node, [(term, weight * node.args["by"]) for term, weight in _terms(x, open_ended)])
        case "shift", [x] if x in open_ended and x.op in ("conv", "norm"):
            x.bias = x.bias + node.args["by"]
            return x
        case "add", [a, b]:
            for x, other in ((b, a), (a, b)):
                if x in open_ended and x.op == "conv":
                    x.residual = other
                    return x
            terms = _terms(a, open_ended) + _terms(b, open_ended)
            return _mix(node, terms if len(terms) <= MIX_INPUTS else [(a, 1.0), (b, 1.0)])
        case "multiply", [a, b] if a in private and a.op == "silu":
            return a.inputs[0].then("gated_silu", b)
        case "leaky_relu", [x] if x.op in ("conv", "conv_transpose", "mix") and x.slope == 1:
            x.slope = node.args["slope"]
            return node
        case (("scale" | "shift" | "multiply" | "leaky_relu"), _):
            raise NotImplementedError(f"no kernel does {node.op} after {node.inputs[0].op}")
    return node


def _terms(x: Node, open_ended: list[Node]) -> list[tuple[Node, float]]:
    return list(zip(x.inputs, x.args["weights"], strict=True)) if x.op == "mix" and x in open_ended else [(x, 1.0)]


def _mix(node: Node, terms: list[tuple[Node, float]]) -> Node:
    return Node("mix", [x for x, _ in terms], node.channels, {"weights": [weight for _, weight in terms]}, node.feed)
