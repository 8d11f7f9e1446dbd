"""The convolutions that a stack is made of, one file each."""

from unsmooth.nn.backbones.backbone import Backbone
from unsmooth.nn.backbones.gat import GAT
from unsmooth.nn.backbones.gcn import GCN
from unsmooth.nn.backbones.gin import GIN
from unsmooth.nn.backbones.mlp import MLP
from unsmooth.nn.backbones.sage import SAGE
from unsmooth.nn.backbones.sgc import SGC

BACKBONES: dict[str, type[Backbone]] = {backbone.name: backbone for backbone in (GCN, GAT, SGC, SAGE, GIN, MLP)}
