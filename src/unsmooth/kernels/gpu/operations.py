"""The operations that have a Triton kernel. Their namesakes in `kernels` check the shapes, and then call them."""

from unsmooth.kernels.gpu.aggregate import aggregate, diffuse, edge_dot
from unsmooth.kernels.gpu.attention import attend
from unsmooth.kernels.gpu.contrast import negative_sum

__all__ = ["aggregate", "attend", "diffuse", "edge_dot", "negative_sum"]
