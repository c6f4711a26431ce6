"""An ONNX graph, written node by node. Equal nodes and equal constants are stored once."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from avaz import __version__

OPSET = 17
IR_VERSION = 8  # the oldest that holds this opset, so that old runtimes load the files
TO_THE_END = 2**31 - 1  # as the end of a slice

Shape: TypeAlias = Sequence[int | str]
Operand: TypeAlias = "Value | ArrayLike"


@dataclass(frozen=True)
class Value:
    """A tensor that the graph computes."""

    graph: "Graph"
    name: str
    dtype: np.dtype[Any]
    channels: int = 0

    __array_ufunc__ = None  # so that `array * value` comes to `__rmul__`

    def apply(self, op: str, *others: Operand, **attributes: Any) -> "Value":
        """An operator whose result has this value's type and width. Float constants take that type too."""
        return replace(self, name=self.graph.node(op, [self, *others], self.dtype, **attributes)[0])

    def with_channels(self, channels: int) -> "Value":
        return replace(self, channels=channels)

    def cast(self, dtype: DTypeLike) -> "Value":
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        return replace(self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(dtype)), dtype=dtype)

    def reshape(self, *shape: int) -> "Value":
        """0 keeps an axis as it is."""
        return self.apply("Reshape", shape)

    def transpose(self, *order: int) -> "Value":
        return self.apply("Transpose", perm=order)

    def unsqueeze(self, *axes: int) -> "Value":
        return self.apply("Unsqueeze", axes)

    def between(self, start: Operand, end: Operand, axis: int = -1) -> "Value":
        """A slice. Each bound is a tensor of one number."""
        return self.apply("Slice", start, end, [axis])

    def size(self, axis: int) -> "Value":
        """The length of one axis, as a tensor of one number."""
        return Value(self.graph, self.apply("Shape", start=axis, end=axis + 1).name, np.dtype(np.int64))

    def __getitem__(self, index: tuple[EllipsisType, int]) -> "Value":
        return self.apply("Gather", index[1], axis=-1)

    def __add__(self, other: Operand) -> "Value":
        return self._arithmetic("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self._arithmetic("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self._arithmetic("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self._arithmetic("Div", other)

    __radd__, __rmul__ = __add__, __mul__

    def _arithmetic(self, op: str, other: Operand) -> "Value":
        return self.apply(op, other if isinstance(other, Value) else np.asarray(other, self.dtype))


class Graph:
    def __init__(self, name: str) -> None:
        self._name = name
        self._inputs: list[ValueInfoProto] = []
        self._nodes: dict[bytes, NodeProto] = {}
        self._constants: dict[object, TensorProto] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Shape, channels: int = 0) -> Value:
        value = Value(self, name, np.dtype(dtype), channels)
        self._inputs.append(_describe(name, value, shape))
        return value

    def constant(self, values: NDArray[Any]) -> Value:
        key = (values.dtype, values.shape, hashlib.sha256(values.tobytes()).digest())
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(values, f"c{len(self._constants)}")
        return Value(self, self._constants[key].name, values.dtype)

    def node(
        self, op: str, inputs: Sequence[Operand], floats: DTypeLike, count: int = 1, **attributes: Any
    ) -> list[str]:
        """The names of an operator's `count` results."""
        node = helper.make_node(op, [self._name_of(each, floats) for each in inputs], [""] * count, **attributes)
        key = node.SerializeToString()
        if key not in self._nodes:
            node.output[:] = [f"v{len(self._nodes)}_{i}" for i in range(count)]
            self._nodes[key] = node
        return list(self._nodes[key].output)

    def finish(self, outputs: Mapping[str, tuple[Value, Shape]]) -> bytes:
        nodes = list(self._nodes.values())
        nodes += [helper.make_node("Identity", [value.name], [name]) for name, (value, _) in outputs.items()]
        described = [_describe(name, value, shape) for name, (value, shape) in outputs.items()]
        model = helper.make_model(
            helper.make_graph(nodes, self._name, self._inputs, described, list(self._constants.values())),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="avaz",
            producer_version=__version__,
        )
        return bytes(model.SerializeToString())

    def _name_of(self, operand: Operand, floats: DTypeLike) -> str:
        if isinstance(operand, Value):
            return operand.name
        values = np.asarray(operand)
        return self.constant(values.astype(floats) if values.dtype.kind == "f" else values).name


def _describe(name: str, value: Value, shape: Shape) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), list(shape))
