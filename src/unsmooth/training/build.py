"""Put a stack together from its backbone and the remedies' stages."""

from dataclasses import replace

from torch import nn

from unsmooth.nn.architecture import Site
from unsmooth.nn.readout import LastState
from unsmooth.nn.stack import Encoder, Layer, Stack
from unsmooth.tasks.task import Task
from unsmooth.training.settings import Settings


def build_stack(settings: Settings, task: Task, features: int, edge_features: int, edge_types: int = 0) -> Stack:
    shape, outputs = settings.architecture, task.target.outputs
    relations = settings.wiring.count_relations(edge_types)
    site = Site(
        architecture=shape,
        level=task.level,
        inputs=features,
        outputs=shape.width,
        edge_features=edge_features,
        relations=relations,
    )
    bottom = top = site
    for remedy in settings.at("block"):
        bottom, top = site.with_dropout(remedy.encoder_dropout()), site.with_dropout(0.0)
    headless = shape.head == "none"
    # Layers without a free linear map keep their width, so without a head the encoder must give the outputs.
    keeps_width = settings.backbone.weightless or bool(settings.at("step"))
    hidden = outputs if headless and keeps_width else shape.width
    encoder = Encoder(replace(bottom, outputs=hidden))
    label_site = replace(site, inputs=outputs + len(task.target.names), outputs=hidden)
    labels = next((remedy.labels(label_site) for remedy in settings.at("labels")), None)
    layers, relays, width = [], [], encoder.outputs
    for layer in range(1, shape.depth + 1):
        final = headless and layer == shape.depth
        own_site = replace(site, inputs=width, outputs=outputs if final else hidden, layer=layer, final=final)
        relays += [remedy.relay(own_site) for remedy in settings.at("relay")]
        layers.append(_layer(settings, own_site))
        width = own_site.outputs
    top = replace(top, inputs=width, outputs=outputs)
    readout = next((remedy.readout(top) for remedy in settings.at("readout")), None) or LastState(top)
    rowwise = settings.backbone.rowwise and list(settings.remedies) == settings.at("features")
    stack = Stack(encoder, layers, readout, rowwise, labels, relays)
    return stack.float()  # The user may have changed PyTorch's default dtype.


def _layer(settings: Settings, site: Site) -> nn.Module:
    backbone, skip, replacing = settings.backbone, None, settings.at("step")
    build_conv = backbone.relational_conv if site.relations else backbone.conv
    for remedy in settings.at("block"):
        return remedy.block(site, build_conv, _norm(settings, site))
    for remedy in settings.at("skip") if site.inputs == site.outputs else []:
        skip, site = remedy.skip(site), site.with_gain(remedy.skip_gain(site))
    if replacing and backbone.aggregation:
        conv, weightless = replacing[0].step(site, backbone.aggregation), replacing[0].weightless
    else:
        conv, weightless = build_conv(site), backbone.weightless
    activation = "none" if weightless or site.final else site.architecture.activation
    return Layer(conv, activation, _norm(settings, site), skip, bool(replacing))


def _norm(settings: Settings, site: Site) -> nn.Module | None:
    return next((remedy.norm(site) for remedy in settings.at("norm") if not site.final), None)
