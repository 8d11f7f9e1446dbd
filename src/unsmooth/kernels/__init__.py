"""Numba kernels with autograd. Each has a twin, named `*_reference`, that computes the same in plain PyTorch."""
