"""Checkpoints as PyTorch's `torch.distributed.checkpoint` (DCP) saves and loads them."""
