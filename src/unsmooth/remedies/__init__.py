"""Remedies for depth, one file each."""

from unsmooth.remedies.adaedge import AdaEdge
from unsmooth.remedies.appnp import APPNP
from unsmooth.remedies.batchnorm import BatchNorm
from unsmooth.remedies.consistency import Consistency
from unsmooth.remedies.dagnn import DAGNN
from unsmooth.remedies.dgn import DGN
from unsmooth.remedies.dropedge import DropEdge
from unsmooth.remedies.dsgnn import DSGNN
from unsmooth.remedies.gcnii import GCNII
from unsmooth.remedies.gprgnn import GPRGNN
from unsmooth.remedies.jknet import JKNet
from unsmooth.remedies.labels import Labels
from unsmooth.remedies.layernorm import LayerNorm
from unsmooth.remedies.madreg import MADReg
from unsmooth.remedies.pairnorm import PairNorm
from unsmooth.remedies.prenorm import PreNorm
from unsmooth.remedies.propagate import Propagate
from unsmooth.remedies.remedy import Remedy
from unsmooth.remedies.residual import Residual
from unsmooth.remedies.tgcl import TGCL
from unsmooth.remedies.virtualnode import VirtualNode

# A method lists its remedies in this order, and where their defaults disagree the earlier one wins.
_IN_ORDER = (
    *(PreNorm, GCNII, APPNP, DAGNN, GPRGNN, DSGNN, JKNet, TGCL, MADReg, Consistency),
    *(PairNorm, DGN, BatchNorm, LayerNorm, Residual, VirtualNode, Labels, DropEdge, AdaEdge, Propagate),
)
REMEDIES: dict[str, type[Remedy]] = {remedy.name: remedy for remedy in _IN_ORDER}
