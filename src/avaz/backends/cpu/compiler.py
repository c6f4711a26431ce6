"""Compiles a kernel with Numba into an object file that needs neither Numba nor Python to run."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from avaz.backends.cpu import simd


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("avaz_vector")


vector = VectorType()
KINDS = {"none": types.none, "int": types.int64, "float": types.float32, "vector": vector}
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, simd.FLOATS))


def _register(function: Callable[..., Any], typer: Callable[..., Any], *operands: Any) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = function(*(simd.Value(builder, argument) for argument in arguments))
        return context.get_dummy_value() if result is None else result.ir

    type_callable(function)(lambda context: typer)
    lower_builtin(function, *operands)(generate)


def _register_emitted(function: Callable[..., Any], returns: simd.Kind) -> None:
    def typer(*arguments: Any) -> Any:
        return KINDS[returns]

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    _register(function, typer, types.VarArg(types.Any))


for _operator in (operator.add, operator.sub, operator.mul, operator.truediv):
    _register(_operator, lambda a, b: vector if a == b == vector else None, vector, vector)


def compile_kernel(function: Callable[..., Any], symbol: str, machine: Any) -> bytes:
    """Every parameter of `function`, and its result, is a 64-bit integer."""
    while simd.UNREGISTERED:
        _register_emitted(*simd.UNREGISTERED.pop())
    signature = types.int64(*[types.int64] * len(inspect.signature(function).parameters))
    compiled = numba.cfunc(signature, error_model="numpy")(function)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for defined in module.functions:
        if defined.name == compiled.native_name:
            defined.name = symbol
        elif not defined.is_declaration:
            defined.linkage = "internal"
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    return bytes(machine.emit_object(module))
