from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import torch
from torch.nn import functional as F

from trajsim.models.optimiser import Optimiser


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.road_table = torch.nn.Parameter(torch.arange(5.0)[:, None])
        self.factor = torch.nn.Parameter(torch.ones(1))

    def forward(self, rows, sparse):
        return (self.factor * F.embedding(torch.tensor(rows), self.road_table, sparse=sparse) - 9).square().sum()


def test_sparse_gradients_on_threads_give_the_steps_of_torchs_own_optimiser_and_resume():
    ours = Network()
    plain = deepcopy(ours)
    groups = [{"params": [plain.road_table], "weight_decay": 0.5}, {"params": [plain.factor], "weight_decay": 0}]
    reference = torch.optim.AdamW(groups, lr=0.1, eps=1e-6)
    optimiser = Optimiser(ours, 0.1, 0.5)
    with ThreadPoolExecutor(2) as pool:
        for halves in ([[0, 0, 1], [1, 2]], [[2, 3]], [[0], [3]], [[1]]):
            optimiser.descend_together([lambda rows=rows: ours(rows, True) for rows in halves], pool)
            reference.zero_grad()
            sum(plain(rows, False) for rows in halves).backward()
            reference.step()
            if len(halves) == 1:
                state, optimiser = optimiser.state(), Optimiser(ours, 0.1, 0.5)
                optimiser.resume(state)
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
