"""Put a stack together from its backbone and the remedies' stages."""

from dataclasses import replace

from unsmooth.data.dataset import Task
from unsmooth.nn.architecture import Site
from unsmooth.nn.backbones import GCN
from unsmooth.nn.readout import LastState
from unsmooth.nn.stack import Encoder, Layer, Stack
from unsmooth.training.settings import Settings


def build_stack(settings: Settings, task: Task, features: int, edge_features: int) -> Stack:
    site = Site(
        architecture=settings, level=task.level, inputs=features, outputs=settings.width, edge_features=edge_features
    )
    headless = settings.head == "none"
    # Layers without a free linear map keep their width, so without a head the encoder must give the outputs.
    keeps_width = settings.backbone.weightless or bool(settings.at("step"))
    hidden = task.outputs if headless and keeps_width else settings.width
    encoder = Encoder(replace(site, outputs=hidden))
    layers, width = [], encoder.outputs
    for layer in range(1, settings.depth + 1):
        final = headless and layer == settings.depth
        outputs = task.outputs if final else hidden
        layers.append(_layer(settings, replace(site, inputs=width, outputs=outputs, layer=layer, final=final)))
        width = outputs
    top = replace(site, inputs=width, outputs=task.outputs)
    readout = next((remedy.readout(top) for remedy in settings.at("readout")), None) or LastState(top)
    rowwise = settings.backbone.name == "ppr" and list(settings.remedies) == settings.at("features")
    return Stack(encoder, layers, readout, rowwise).float()  # Whatever the default dtype is.


def _layer(settings: Settings, site: Site) -> Layer:
    backbone, skip, replacing = settings.backbone, None, settings.at("step")
    for remedy in settings.at("skip") if site.inputs == site.outputs else []:
        skip = remedy.skip(site)
        site = replace(site, architecture=replace(settings, gain=settings.gain * remedy.skip_gain(site)))
    if replacing and isinstance(backbone, GCN):
        conv, weightless = replacing[0].step(site, backbone.normalization), replacing[0].weightless
    else:
        conv, weightless = backbone.conv(site), backbone.weightless
    norm = next((remedy.norm(site) for remedy in settings.at("norm") if not site.final), None)
    return Layer(conv, "none" if weightless or site.final else settings.activation, norm, skip, bool(replacing))
