"""Runs Triton kernels on CPU tensors, in Triton's interpreter, with bfloat16 and bounds checks added.

TRITON_INTERPRET would start it too, but only if it is set before anything in the process imports Triton.
"""

import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from avaz.backends.torch.fused import launch, runner, steps

Builder = interpreter.InterpreterBuilder
OPTIONS = interpreter.InterpreterOptions(sanitize_overflow=False)


@cache
def _interpreted(function):
    return interpreter.InterpretedFunction(function)


def _cast(self, source, wanted, cast=Builder.cast_impl):
    """The interpreter keeps bfloat16 as bits, and its own conversion truncates."""
    if wanted.scalar != tl.bfloat16:
        return cast(self, source, wanted)
    return interpreter.TensorHandle(torch.tensor(source.data).bfloat16().view(torch.uint16).numpy(), tl.bfloat16)


def _float64(operand):
    if operand.dtype.scalar == tl.bfloat16:
        return (operand.data.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    return operand.data.astype(np.float64)


def _dot(self, a, b, total, precision, _):
    assert precision.name == "IEEE" or a.dtype.scalar != tl.float32  # or a card would round to TF32
    # In float64, because BLAS rounds a row by where it lies in the tile, which a tensor core doesn't.
    return interpreter.TensorHandle((_float64(a) @ _float64(b) + total.data).astype(np.float32), total.dtype.scalar)


class _Memory(threading.local):
    """The tensors given to the running kernel. On a card, a step outside them is a crash or a silent fault."""

    def allow(self, arguments):
        tensors = [each for each in arguments if torch.is_tensor(each)]
        spans = sorted((each.data_ptr(), each.data_ptr() + _extent(each)) for each in tensors)
        self._starts, ends = np.array(spans, np.uint64).T
        self._ends = np.maximum.accumulate(ends)

    def guard(self, access, mask_at):
        def guarded(builder, *arguments):
            used = arguments[0].data[np.broadcast_to(arguments[mask_at].data, arguments[0].data.shape)]
            if used.size:
                tensor = np.searchsorted(self._starts, used.min(), side="right") - 1
                assert tensor >= 0 and used.max() < self._ends[tensor], "out of bounds"
            return access(builder, *arguments)

        return guarded


def _extent(tensor):
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.element_size()


_memory = _Memory()


def _run(kernel, *arguments, **keywords):
    _memory.allow(arguments)
    with np.errstate(all="ignore"):  # rows that are not in use hold anything
        return _interpreted(kernel.fn).run(*arguments, **keywords)


@contextmanager
def interpreting():
    with ExitStack() as stack:
        # The interpreter would patch the language anew for every launch and every call, which takes most of its time.
        for scope in (interpreter._patch_lang(_dot), interpreter._patch_lang(tl.standard.zeros.fn)):
            stack.callback(scope.restore)
        for target, name, value in (
            (interpreter, "_patch_lang", lambda function: interpreter._LangPatchScope()),
            (Builder, "create_dot", _dot),
            (Builder, "cast_impl", _cast),
            (Builder, "create_masked_load", _memory.guard(Builder.create_masked_load, 1)),
            (Builder, "create_masked_store", _memory.guard(Builder.create_masked_store, 2)),
            (interpreter.interpreter_builder, "options", OPTIONS),
            (JITFunction, "run", _run),
            (JITFunction, "__call__", lambda kernel, *a, **k: _interpreted(kernel.fn).rewrite()(*a, **k)),
        ):
            stack.enter_context(patch.object(target, name, value))
        yield


@contextmanager
def large_tiles():
    """The interpreter's time goes by the number of programs, so whole voices get a few big ones."""
    with (
        patch.multiple(launch, TILE_ROWS=64, TILE_COLUMNS=256, TILE_DEPTH=128, CHANNELWISE_VALUES=32768),
        patch.object(steps, "BLOCK_VALUES", 65536),
        patch.object(runner, "NOISE_ROWS", 256),
    ):
        yield
