"""Put a stack together from its backbone and the remedies' stages."""

from dataclasses import replace

from unsmooth.nn.architecture import Site
from unsmooth.nn.readout import LastState
from unsmooth.nn.stack import Encoder, Layer, Stack
from unsmooth.tasks.task import Task
from unsmooth.training.settings import Settings


def build_stack(settings: Settings, task: Task, features: int, edge_features: int) -> Stack:
    shape, outputs = settings.architecture, task.target.outputs
    site = Site(architecture=shape, level=task.level, inputs=features, outputs=shape.width, edge_features=edge_features)
    headless = shape.head == "none"
    # Layers without a free linear map keep their width, so without a head the encoder must give the outputs.
    keeps_width = settings.backbone.weightless or bool(settings.at("step"))
    hidden = outputs if headless and keeps_width else shape.width
    encoder = Encoder(replace(site, outputs=hidden))
    layers, width = [], encoder.outputs
    for layer in range(1, shape.depth + 1):
        final = headless and layer == shape.depth
        own_site = replace(site, inputs=width, outputs=outputs if final else hidden, layer=layer, final=final)
        layers.append(_layer(settings, own_site))
        width = own_site.outputs
    top = replace(site, inputs=width, outputs=outputs)
    readout = next((remedy.readout(top) for remedy in settings.at("readout")), None) or LastState(top)
    rowwise = settings.backbone.rowwise and list(settings.remedies) == settings.at("features")
    return Stack(encoder, layers, readout, rowwise).float()  # The user may have changed PyTorch's default dtype.


def _layer(settings: Settings, site: Site) -> Layer:
    backbone, skip, replacing = settings.backbone, None, settings.at("step")
    for remedy in settings.at("skip") if site.inputs == site.outputs else []:
        skip, gain = remedy.skip(site), site.architecture.gain * remedy.skip_gain(site)
        site = replace(site, architecture=replace(site.architecture, gain=gain))
    if replacing and backbone.aggregation:
        conv, weightless = replacing[0].step(site, backbone.aggregation), replacing[0].weightless
    else:
        conv, weightless = backbone.conv(site), backbone.weightless
    norm = next((remedy.norm(site) for remedy in settings.at("norm") if not site.final), None)
    activation = "none" if weightless or site.final else site.architecture.activation
    return Layer(conv, activation, norm, skip, bool(replacing))
