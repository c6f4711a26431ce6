"""Turns new rows of input into kernel calls: how far each step can get, and where its rows lie meanwhile.

Rows go through all the steps a tile at a time, in a few slots of memory that stay in cache. Between tiles a step keeps
only its tail, the last rows that later steps still need, so nothing is ever computed twice.
"""

from collections.abc import Callable

from avaz.backends.cpu.calls import ARGUMENTS, CALL_WORDS, COST, FIRST_ARGUMENT, FIRST_MOVE, KERNEL, LAST_MOVE, WORD
from avaz.backends.cpu.simd import Int, emitted, get, least, most, put

MAX_INPUTS = 5
# The columns of the table of steps. Most are `Step`'s fields.
(
    CODE, INPUT_COUNT, BEFORE, AFTER, GROUP, RATE, CROP, EXTRA, STRIDE, ROW_COST,
    KEEP,  # rows in its tail
    TAIL,  # where they are kept
    PAD,  # zero rows that later steps read past its end
    SLOT,  # its slot, or -1 for a source or an output, which lie in the caller's memory
    INPUTS,  # step numbers, or -1
) = range(15)  # fmt: skip
SETTINGS = INPUTS + MAX_INPUTS
STEP_WORDS = SETTINGS + ARGUMENTS
# The columns of a run's state. For each source and output, the caller sets PORT and reads or sets PORT_ROWS.
DONE, ORIGIN, PORT, PORT_ROWS = range(4)
STATE_WORDS = 4
CALLS_PER_STEP = 3  # the kernel, and zeros at each end


@emitted()
def _put_move(call: Int, column: Int, destination: Int, source: Int, floats: Int) -> None:
    for i, value in enumerate((destination, source, floats)):
        put(call, column + i, value)


def plan_calls() -> Callable[..., int]:
    """Fills `calls`, which start as zeros, and returns their number. ORIGIN is where a step's row 0 would lie."""

    def kernel(
        table: int, steps: int, states: int, tails: int, slots: int, slot_size: int,
        tile: int, fresh: int, final: int, calls: int,
    ) -> int:  # fmt: skip
        call, first, last = calls, True, False
        while not last:
            last = True
            for number in range(steps):
                step, state = table + number * STEP_WORDS * WORD, states + number * STATE_WORDS * WORD
                stride, keep, rate, crop = get(step, STRIDE), get(step, KEEP), get(step, RATE), get(step, CROP)
                start, in_slot, tail = get(state, DONE), get(step, SLOT) >= 0, tails + get(step, TAIL)
                if in_slot:
                    put(state, ORIGIN, slots + get(step, SLOT) * slot_size + (keep - start) * stride)
                elif first:
                    put(state, ORIGIN, get(state, PORT) - start * stride)
                origin = get(state, ORIGIN)
                if in_slot or first:
                    kept = 0 if fresh and first else tail
                    _put_move(call, FIRST_MOVE, origin + (start - keep) * stride, kept, keep * stride)

                if get(step, CODE) == 0:  # sources come first, so `last` is settled before any kernel needs it
                    end = start + least(tile, get(state, PORT_ROWS))
                    put(state, PORT_ROWS, get(state, PORT_ROWS) - (end - start))
                    last = last and get(state, PORT_ROWS) == 0
                    ended = final and get(state, PORT_ROWS) == 0
                else:
                    ended, taken, inputs = final and last, (start + crop) // rate, get(step, INPUT_COUNT)
                    length = get(states + get(step, INPUTS) * STATE_WORDS * WORD, DONE)
                    reached = length - get(step, AFTER)
                    for i in range(ARGUMENTS - 3 - inputs):
                        put(call, FIRST_ARGUMENT + 3 + inputs + i, get(step, SETTINGS + i))
                    for i in range(inputs):
                        other = get(step, INPUTS + i)
                        if other >= 0:
                            other_state = states + other * STATE_WORDS * WORD
                            row = taken if i else taken - get(step, BEFORE)
                            other_stride = get(table + other * STEP_WORDS * WORD, STRIDE)
                            put(call, FIRST_ARGUMENT + 3 + i, get(other_state, ORIGIN) + row * other_stride)
                            put(call, FIRST_ARGUMENT + 1, get(other_state, DONE))
                            reached = least(reached, get(other_state, DONE))
                    if ended:
                        end = length * rate + get(step, EXTRA)
                        reached = (end + crop + rate - 1) // rate
                    else:
                        reached = most(taken, reached - reached % get(step, GROUP))
                        end = reached * rate - crop
                    put(call, KERNEL, get(step, CODE) if reached > taken else 0)
                    put(call, COST, (reached - taken) * get(step, ROW_COST))
                    put(call, FIRST_ARGUMENT, reached - taken)
                    put(call, FIRST_ARGUMENT + 2, origin + start * stride)
                    put(state, PORT_ROWS, (0 if first else get(state, PORT_ROWS)) + end - start)
                put(state, DONE, end)
                call += CALL_WORDS * WORD

                if start < 0:  # the rows that an upsampling crops are the next layer's padding
                    _put_move(call, FIRST_MOVE, origin + start * stride, 0, (least(end, 0) - start) * stride)
                    call += CALL_WORDS * WORD
                if ended and get(step, PAD):
                    _put_move(call, FIRST_MOVE, origin + end * stride, 0, get(step, PAD) * stride)
                    call += CALL_WORDS * WORD
                if not ended:  # rides on the next call, by when these rows are whole
                    _put_move(call, LAST_MOVE, tail, origin + (end - keep) * stride, keep * stride)
            first = False
        return (call - calls) // (CALL_WORDS * WORD) + 1

    return kernel
