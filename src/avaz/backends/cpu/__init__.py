"""The CPU back end.

`trace` records a network as a graph, `fuse` folds its small operations into their neighbours, and `lower` picks a
kernel for each node. A `Program` then turns rows of input into a list of kernel calls, which threads run together with
no Python in between.
"""
