"""The fast path on a card: the network is traced into fused steps, and each step is one Triton kernel."""
