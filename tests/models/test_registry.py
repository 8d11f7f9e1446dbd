from dataclasses import replace

import pytest
from samples import graph_data, node_data
from scipy import sparse

from unsmooth.errors import InputError
from unsmooth.models.registry import resolve

NODES, GRAPHS = node_data(), graph_data()
WORDS = replace(NODES, x=sparse.csr_array((NODES.x > 1).astype("float32")))


def test_the_user_wins_over_a_remedy_which_wins_over_the_backbone():
    assert resolve(WORDS, "plain", "gat").flat()["dropout"] == 0.5
    assert resolve(WORDS, "dsgnn", "gat").flat()["dropout"] == 0.2
    settings = resolve(
        WORDS, " TGCL + dsgnn", "GAT", {"dropout": "0.1", "TGCL.alpha": "5e-1", "tgcl.topology": "No"}
    ).settings
    assert (settings.method, settings.architecture.dropout, settings.architecture.activation) == (
        "dsgnn+tgcl",
        0.1,
        "elu",
    )
    assert (settings.remedies[1].alpha, settings.remedies[1].topology) == (0.5, False)


def test_rows_are_scaled_for_word_counts_only_and_large_columns_are_standardised():
    assert [resolve(data, "gcnii").flat()["scaling"] for data in (WORDS, NODES, replace(NODES, x=NODES.x * 100))] == [
        "rows",
        "none",
        "standard",
    ]


@pytest.mark.parametrize(
    ("data", "method", "backbone", "overrides", "words"),
    [
        (NODES, "dsgn", "gcn", {}, "Did you mean 'dsgnn'"),
        (NODES, "gat", "gcn", {}, "--backbone gat"),
        (NODES, "plain", "gta", {}, "Unknown backbone"),
        (NODES, "plain", "pyg:SageConv", {}, "'SAGEConv'"),
        (NODES, "dsgnn+jknet", "gcn", {}, "dsgnn and jknet conflict"),
        (NODES, "dgn+pairnorm", "gcn", {}, "pairnorm and dgn conflict"),
        (NODES, "appnp+gcnii", "gcn", {}, "gcnii and appnp conflict"),
        (NODES, "gcnii", "gat", {}, "gcnii does not fit .* gat"),
        (NODES, "dropedge", "mlp", {}, "dropedge does not fit .* mlp"),
        (GRAPHS, "adaedge", "gcn", {}, "adaedge does not fit graph-regression"),
        (NODES, "plain", "gcn", {"tgcl.alpha": 1}, "no part of plain"),
        (NODES, "tgcl", "gcn", {"tgcl.alpah": 1}, "'tgcl.alpha'"),
        (NODES, "tgcl", "gcn", {"tau": 1}, "Did you mean tgcl.tau"),
        (NODES, "plain", "gcn", {"depth": 0}, "depth must be a whole number from 1"),
        (NODES, "plain", "gcn", {"depth": 2.5}, "depth must be a whole number"),
        (NODES, "plain", "gcn", {"depth": True}, "depth must be a whole number"),
        (NODES, "plain", "gcn", {"dropout": 1}, "below 1"),
        (NODES, "plain", "gcn", {"lr": "nan"}, "above 0"),
        (NODES, "plain", "gcn", {"lr": "inf"}, "above 0"),
        (NODES, "plain", "gcn", {"pooling": "median"}, "max or mean or sum or attention"),
        (NODES, "plain", "gcn", {"metric": "rmse"}, "accuracy or roc_auc"),
        (NODES, "plain", "gat", {"gat.heads": 5}, "does not divide"),
        (NODES, "plain", "gcn", {"trim": 0.01}, "Add dsgnn"),
        (NODES, "dsgnn", "gcn", {"head": "none"}, "head=none"),
        (NODES, "appnp", "gcn", {"encoder": "none"}, "needs an encoder"),
        (GRAPHS, "plain", "gcn", {"partitions": 4}, "batch_size"),
    ],
)
def test_what_cannot_work_is_refused_by_name(data, method, backbone, overrides, words):
    with pytest.raises(InputError, match=words):
        resolve(data, method, backbone, overrides)
