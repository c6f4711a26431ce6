"""Compiles a kernel with Numba into an object file that needs neither Numba nor Python to run."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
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
    signature = (types.int64,) * len(inspect.signature(function).parameters)
    compiled = numba.njit(signature, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    module.link_in(_entry(symbol, compiled.overloads[signature].fndesc.mangled_name, len(signature)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for defined in module.functions:
        if defined.name != symbol and not defined.is_declaration:
            defined.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # The linker would end the process on a missing symbol, and only in a later run, once Numba is no longer loaded.
    if needed := [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]:
        raise RuntimeError(f"The kernel {symbol} calls into {', '.join(needed)}")
    return bytes(machine.emit_object(module))


def _entry(symbol: str, inner: str, parameters: int) -> Any:
    """A C function around Numba's, whose first two parameters take its result and its exception."""
    module, words = ir.Module(), [simd.I64] * parameters
    entry = ir.Function(module, ir.FunctionType(simd.I64, words), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    result, exception = builder.alloca(simd.I64), builder.alloca(simd.I64)
    callee = ir.Function(module, ir.FunctionType(simd.I32, [result.type, exception.type, *words]), inner)
    builder.call(callee, [result, exception, *entry.args])
    builder.ret(builder.load(result))
    return llvm.parse_assembly(str(module))
