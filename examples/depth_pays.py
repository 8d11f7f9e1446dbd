"""A task on which depth pays: find the mines on a board, after the Minesweeper graph of Platonov et al. (2023).

Half of the cells show how many of their eight neighbours are mines. To place a mine, a model has to combine clues that
lie several cells apart.
"""

import torch
from torch_geometric.data import Data
from torch_geometric.utils import grid, remove_self_loops

import unsmooth

SIDE = 60

torch.manual_seed(0)
edge_index = remove_self_loops(grid(SIDE, SIDE)[0])[0]
is_mine = (torch.rand(SIDE**2) < 0.2).long()
clue = torch.zeros_like(is_mine).index_add(0, edge_index[1], is_mine[edge_index[0]])
is_shown = torch.rand(SIDE**2) < 0.5
x = torch.nn.functional.one_hot(torch.where(is_shown, 1 + clue, 0)).float()
board = Data(x=x, edge_index=edge_index, y=is_mine)

result = unsmooth.sweep(
    board, methods="prenorm", backbone="sage", depths=[1, 2, 4, 10], seeds=2, width=32, epochs=250, out="out/mines"
)
print(result.table.groupby("depth")["test"].mean().rename("test ROC AUC").round(3).to_frame())
print(f"The report is {result.report}.")
