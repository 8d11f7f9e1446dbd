"""A split that the user gives is kept, in whatever form it comes."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import Subset
from torch_geometric.data import Data, InMemoryDataset

import unsmooth
from unsmooth.api.arguments import data_and_overrides
from unsmooth.data.splits import make_split
from unsmooth.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore::unsmooth.errors.InputWarning")

ROWS = np.arange(30)
TRAIN, VAL, TEST = GIVEN = (list(range(10, 30)), [0, 1, 2, 3], [4, 5, 6, 7, 8, 9])
ARRAYS = {"x": np.sin(ROWS)[:, None], "y": ROWS % 2, "edge_index": np.stack([ROWS[:-1], ROWS[1:]])}


def parts(data, seed=0):
    split = make_split(data, seed)
    return split.train.tolist(), split.val.tolist(), split.test.tolist()


def pyg(**more):
    return Data(**{key: torch.tensor(array) for key, array in (ARRAYS | more).items()})


def npz(folder, **more):
    np.savez(folder / "graph.npz", **ARRAYS | more)
    return folder / "graph.npz"


def tables(ids=ROWS, **more):
    nodes = pd.DataFrame({"id": ids, "size": ARRAYS["x"][:, 0], "y": ARRAYS["y"]} | more)
    return nodes, pd.DataFrame({"source": ids[:-1], "target": ids[1:]})


class Graphs(InMemoryDataset):
    """The only feature of a graph is its number."""

    def __init__(self):
        super().__init__()
        edge = torch.tensor([[0, 1], [1, 0]])
        graphs = [Data(x=torch.full((2, 1), float(at)), edge_index=edge, y=torch.tensor([at % 2])) for at in ROWS]
        self.data, self.slices = self.collate(graphs)


class WithIndexSplit(Graphs):
    def get_idx_split(self):
        return {"train": torch.tensor(TRAIN), "valid": torch.tensor(VAL), "test": torch.tensor(TEST)}


def graph_numbers(data):
    return tuple(sorted(data.x[data.ptr[rows], 0].tolist()) for rows in parts(data))


@pytest.mark.parametrize(
    "keys",
    [
        ("train_idx", "val_idx", "test_idx"),
        ("train_index", "valid_index", "test_index"),
        ("idx_train", "idx_val", "idx_test"),
        ("train_mask", "valid_mask", "test_mask"),
    ],
)
def test_each_usual_name_of_a_part(tmp_path, keys):
    held = {key: np.isin(ROWS, rows) if "mask" in key else rows for key, rows in zip(keys, GIVEN, strict=True)}
    assert parts(unsmooth.load(pyg(**held))) == parts(unsmooth.load(npz(tmp_path, **held))) == GIVEN


@pytest.mark.parametrize("train", [TRAIN, TRAIN + VAL])
def test_a_lacking_part_is_drawn_alike_from_every_source(tmp_path, train):
    masks = {"train_mask": np.isin(ROWS, train), "test_mask": np.isin(ROWS, TEST)}
    found = [parts(unsmooth.load(source)) for source in (pyg(**masks), npz(tmp_path, **masks), tables(**masks))]
    found.append(parts(unsmooth.load(tables(), split={"train": train, "test": TEST})))
    assert found == [found[0]] * 4
    assert (len(found[0][1]), found[0][2]) == (4, TEST)
    assert found[0] == GIVEN or train != TRAIN


def test_an_index_split_follows_its_graphs():
    dataset, order = WithIndexSplit(), np.random.default_rng(0).permutation(30).tolist()
    for source in (dataset, dataset[order], Subset(dataset, order), Subset(Subset(dataset[order], order), order)):
        assert graph_numbers(unsmooth.load(source)) == GIVEN
    assert graph_numbers(unsmooth.load(dataset[2:])) == (TRAIN, [2, 3], TEST)


def test_an_index_split_of_one_graph_names_nodes():
    dataset = WithIndexSplit()
    dataset.data, dataset.slices = dataset.collate([pyg()])
    assert parts(unsmooth.load(dataset)) == GIVEN


def test_subsets_as_parts():
    dataset = Graphs()
    train, val, test = (Subset(dataset, rows) for rows in GIVEN)
    assert graph_numbers(unsmooth.load(train, val=val, test=dataset[TEST])) == GIVEN
    assert graph_numbers(unsmooth.load(dataset, split={"train": train, "val": val, "test": test})) == GIVEN


def test_held_out_graphs_of_a_node_task():
    expected = tuple(list(range(start, start + 30)) for start in (0, 30, 60))
    assert parts(unsmooth.load(pyg(train_idx=TRAIN), val=pyg(), test=[pyg()])) == expected


def test_a_dictionary_holds_positions_masks_or_ids():
    given = {"train": torch.tensor(TRAIN), "valid": np.isin(ROWS, VAL), "test": set(TEST)}
    for source in (pyg(), tables(), unsmooth.load(pyg()), tables(np.array([f"n{at}" for at in ROWS]))):
        assert parts(unsmooth.load(source, split=given), seed=3) == GIVEN
    for ids in (ROWS[::-1] + 1, np.array([f"n{at}" for at in ROWS])):
        by_id = {"train": ids[TRAIN], "val": ids[VAL], "test": ids[TEST]}
        assert parts(unsmooth.load(tables(ids), split=by_id)) == GIVEN


def test_a_dictionary_counts_the_rows_that_the_user_gave():
    frame = pd.DataFrame({"smiles": ["?!", "C", "CC", "CCC", "CCCC"], "y": np.arange(5) / 3}, index=[4, 3, 2, 1, 0])
    given = {"train": [0, 1, 2], "val": [3], "test": [4]}
    assert parts(unsmooth.load(frame, split=given)) == ([0, 1], [2], [3])
    by_label = {part: frame.index[rows] for part, rows in given.items()}
    assert parts(unsmooth.load(frame, split=by_label)) == ([0, 1], [2], [3])


def test_a_dictionary_may_separate_enantiomers_but_not_copies():
    frame = pd.DataFrame({"smiles": ["C[C@H](N)O", "CCO", "CC", "C[C@@H](N)O", "OCC"], "y": np.arange(5) / 3})
    assert parts(unsmooth.load(frame, split={"train": [0, 1], "val": [2], "test": [3, 4]})) == ([0, 1, 4], [2], [3])


def test_the_other_functions_take_the_dictionary_too():
    given = dict(zip(("train", "valid", "test"), GIVEN, strict=True))
    data, settings = data_and_overrides(pyg(), None, {"split": given, "epochs": 1})
    assert (parts(data), settings) == (GIVEN, {"epochs": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": {"train": TRAIN, "tset": TEST}}, "'tset'"),
        ({"split": {"train": TRAIN, "test": [10]}}, "row 10 is in more than one"),
        ({"split": {"train": [30]}}, "rows from 0 to 29"),
        ({"split": "60/20/20", "test": pyg()}, "leave out --split"),
        ({"test": TEST}, "split={"),
        ({"split": "time"}, "needs a column"),
        ({"split": "time:year"}, "no array called 'year'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        unsmooth.load(pyg(), **options)


def test_the_oldest_rows_train(tmp_path):
    year = 2030 - ROWS // 2
    dates = [f"{each}-03-01" for each in year]
    for source in (pyg(Year=year), npz(tmp_path, Year=year), tables(Year=year), tables(Year=dates)):
        data = unsmooth.load(source, split="time:Year")
        assert parts(data, seed=5) == (list(range(12, 30)), list(range(6, 12)), list(range(6)))
        assert data.x.shape[1] == 1
    assert unsmooth.load(tables(Year=year), split="time:Year", use="Year").x.shape[1] == 2
    assert parts(unsmooth.load(data, split="time:Year")) == parts(data)
    with pytest.raises(InputError, match="no public split"):
        unsmooth.load(data, split="public")
    with pytest.raises(InputError, match="when it is first read"):
        unsmooth.load(data, split="group:Year")


def test_a_copy_of_a_molecule_has_the_time_of_the_first():
    smiles = ["CCO", "C", "CC", "CCC", "CCCC", "OCC"]
    frame = pd.DataFrame({"smiles": smiles, "y": np.arange(6) / 7, "day": [1, 2, None, 4, 5, 6]})
    with pytest.warns(InputWarning, match="no time for 1 of"):
        assert parts(unsmooth.load(frame, target="y", split="time:day")) == ([0, 1, 5], [3], [4])


def test_a_group_stays_together(tmp_path):
    ward = ROWS * 7 % 10
    sources = pyg(ward=ward), npz(tmp_path, ward=ward), tables(ward=[f"w{9 - each}" for each in ward])
    loaded = [unsmooth.load(source, split="group:ward") for source in sources]
    loaded.append(unsmooth.load(tables(graph_id=ward), split="group:graph_id", task="node-classification"))
    for seed in (0, 1):
        assert [parts(data, seed) for data in loaded] == [parts(loaded[0], seed)] * 4
        assert [len(set(ward[rows])) for rows in parts(loaded[0], seed)] == [6, 2, 2]
    assert parts(loaded[0], 0) != parts(loaded[0], 1)
    folds = parts(unsmooth.load(loaded[0], split="5-fold"))
    assert sum(len(set(ward[rows])) for rows in folds) == 10


def test_a_class_that_cannot_be_learnt_gets_a_warning():
    with pytest.warns(InputWarning, match="one labelled node.*: '2'"):
        unsmooth.load(pyg(y=np.where(ROWS == 7, 2, ROWS % 2)))
    with pytest.warns(InputWarning, match="no training node.*: '2'"):
        unsmooth.load(tables(y=np.where(ROWS < 5, 2, ROWS % 2)), split={"train": TRAIN, "val": VAL, "test": TEST})
