"""Compile the Triton kernels without a GPU, for the architectures on the command line, and print what was built.

A stand-in for the driver names the target. Each launch is compiled with the arguments that the operation gives it.
"""

import json
import sys
from functools import partial
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from unsmooth.kernels.gpu import check, operations

built = set()


def compile_only(kernel, grid):
    def launch(*args, **constants):
        compiled = kernel.warmup(*args, grid=grid, **constants)
        assert compiled.asm["cubin"].startswith(b"\x7fELF")
        built.add((kernel.__name__, compiled.metadata.target.arch, "tt.atomic" in compiled.asm["ttir"]))

    return launch


triton.JITFunction.__getitem__ = compile_only
for architecture in map(int, sys.argv[1:]):
    driver = SimpleNamespace(
        get_current_device=partial(int, architecture),
        get_current_stream=lambda device: 0,
        get_current_target=partial(GPUTarget, "cuda", architecture, 32),
    )
    triton.runtime.driver.set_active(driver)
    for name, _, call, arrays in check.cases():
        check.with_gradients(partial(call, getattr(operations, name)), arrays, torch.device("cpu"), torch.float32)
print(json.dumps(sorted(built)))
