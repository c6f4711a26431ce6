"""Lists of kernel calls, and the loop in which any number of threads run one together."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from avaz.backends.base import Crew
from avaz.backends.cpu import native
from avaz.backends.cpu.memory import LINE, Workspace, address, round_up
from avaz.backends.cpu.simd import I8, I32, I64, Int, Variable, emitted, get, least, pointer, when
from avaz.backends.cpu.target import TARGET

ARGUMENTS = 14  # after part, parts and scratch
# A call is a row of integers. A move is a destination, a source (or 0 for zeros) and a number of floats: the first
# part makes the first move before the kernel, and the last part the last.
KERNEL, COST, FIRST_MOVE, LAST_MOVE, FIRST_ARGUMENT = 0, 1, 2, 5, 8
CALL_WORDS = FIRST_ARGUMENT + ARGUMENTS
Calls = NDArray[np.int64]

WORD = 2  # floats in an integer
COUNTER_STRIDE = 2 * LINE  # processors fetch lines in pairs
SPINS_BEFORE_TAKING_OVER = 100
SPINS_BEFORE_YIELDING = 2000
FLUSH_DENORMALS = 0x8040


@cache
def callable_kernel(factory: native.Factory, parameters: int) -> Callable[..., int]:
    """ctypes lets go of the interpreter's lock while it runs."""
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * parameters)(native.address_of(factory))


def run(calls: Calls, workspace: Workspace, crew: Crew, members: int) -> None:
    room = round_up(workspace.scratch_floats, COUNTER_STRIDE)
    scratch = workspace.buffer("scratch", room * members)
    counters = np.zeros(2 * members * COUNTER_STRIDE // WORD, np.int64)
    work, give_way = callable_kernel(run_calls, 8), _thread_yield()

    def take_part(member: int) -> None:
        # A member who comes late touches only the counters, which this closure keeps alive.
        work(address(calls), len(calls), address(counters), member, members, address(scratch), room, give_way)

    crew.run(take_part, members)


@cache
def _thread_yield() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def run_calls() -> Callable[..., int]:
    """Each call is cut into one part for each member, who does its own and then those of members that don't come.

    For each part, two counters say how many calls have been claimed and done. Each has a cache line to itself, and
    the first is left to its owner while all goes well: moving a line between cores takes as long as a small kernel.
    """

    def kernel(
        calls: int, count: int, counters: int, member: int, members: int, scratch: int, room: int, give_way: int
    ) -> int:
        mode = _swap_float_mode(FLUSH_DENORMALS)  # junk past a buffer's end may be denormal, which is slow on x86
        turn, absent = 0, 0
        while turn < count:
            call, oldest = calls + turn * CALL_WORDS * WORD, count
            for other in range(members):
                part = member + other - (members if member + other >= members else 0)
                claimed, done = counters + 2 * part * COUNTER_STRIDE, counters + (2 * part + 1) * COUNTER_STRIDE
                patience = SPINS_BEFORE_TAKING_OVER if other and not absent >> part & 1 else 0
                spins, absent = 0, absent & ~(1 << part)
                while _acquire(done) <= turn:
                    if spins == patience and _acquire(claimed) == turn and _claim(claimed, turn):
                        absent |= 1 << part
                        if part == 0:
                            _move(call + FIRST_MOVE * WORD)
                        _call_kernel(call, part, members, scratch + member * room)
                        if part == members - 1:
                            _move(call + LAST_MOVE * WORD)
                        _release(done, turn + 1)
                    elif spins > SPINS_BEFORE_YIELDING:
                        _call_plain(give_way)
                    else:
                        _relax(counters)
                    spins += 1
                oldest = least(oldest, _acquire(done))
            turn = oldest
        _swap_float_mode(mode)
        return 0

    return kernel


@emitted("int")
def _acquire(address: Int) -> Int:
    return address.new(address.builder.load_atomic(pointer(address, I64).ir, "acquire", 8))


@emitted("int")
def _claim(address: Int, turn: Int) -> Int:
    builder = address.builder
    swapped = builder.cmpxchg(pointer(address, I64).ir, turn.ir, (turn + 1).ir, "acq_rel", "acquire")
    return address.new(builder.zext(builder.extract_value(swapped, 1), I64))


@emitted()
def _release(address: Int, value: Int) -> None:
    address.builder.store_atomic(value.ir, pointer(address, I64).ir, "release", 8)


@emitted()
def _relax(beside: Int) -> None:
    if TARGET.x86:
        beside.call("llvm.x86.sse2.pause", ir.VoidType())


@emitted("int")
def _swap_float_mode(mode: Int) -> Int:
    if not TARGET.x86:
        return mode
    builder, all_exceptions_masked = mode.builder, 0x1F80
    register = Variable(mode.new(I32(0)))
    mode.call("llvm.x86.sse.stmxcsr", ir.VoidType(), register.slot)
    old = builder.zext(register.value.ir, I64)
    register.value = mode.new(builder.or_(builder.trunc(mode.ir, I32), I32(all_exceptions_masked)))
    mode.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), register.slot)
    return mode.new(old)


@emitted()
def _move(move: Int) -> None:
    destination, source, floats = (get(move, i) for i in range(3))
    to, size, volatile = pointer(destination, I8).ir, (floats * 4).ir, ir.IntType(1)(0)
    with when(floats > 0), move.builder.if_else((source > 0).ir) as (copy, clear):
        with copy:
            move.call("llvm.memcpy.p0.p0.i64", ir.VoidType(), to, pointer(source, I8).ir, size, volatile)
        with clear:
            move.call("llvm.memset.p0.i64", ir.VoidType(), to, I8(0), size, volatile)


@emitted()
def _call_kernel(call: Int, part: Int, parts: Int, scratch: Int) -> None:
    """Every kernel gets all the arguments: in C's calling conventions, those that it does not declare are harmless."""
    with when(get(call, KERNEL) > 0):
        arguments = [part, parts, scratch, *(get(call, FIRST_ARGUMENT + i) for i in range(ARGUMENTS))]
        _call(get(call, KERNEL), arguments)


@emitted()
def _call_plain(function: Int) -> None:
    _call(function, [])


def _call(function: Int, arguments: list[Int]) -> None:
    builder, kind = function.builder, ir.FunctionType(I64, [I64] * len(arguments))
    builder.call(builder.inttoptr(function.ir, kind.as_pointer()), [argument.ir for argument in arguments])
