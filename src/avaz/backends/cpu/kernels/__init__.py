"""The kernels. Each is a Numba function of integers, made by a factory that fixes its constants.

Its first parameters are always the same: `part` and `parts` say which share of the work is this thread's; `scratch` is
memory of its own; `rows` is how many to make; `last_rows` is the length of its last input; then `out`, its inputs and
its settings. Rows are `stride` floats apart, and what lies between a row's last channel and the next row is junk.
Kernels may read `OVERRUN_ROWS` past the end of any buffer, and write to the end of a vector or a tile.

A row's result never depends on how rows were shared out or chunked: that is why streams equal `say` bit for bit.
"""

OVERRUN_ROWS = 32
