"""Numba kernels behind autograd, each beside its plain PyTorch twin."""
