"""The networks on PyTorch tensors: `ops` for training and export, and `backend` for NVIDIA cards."""
