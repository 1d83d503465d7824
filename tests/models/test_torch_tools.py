import torch
from torch.nn import functional as F

from trajsim.models.torch_tools import descend_together


def test_sparse_gradients_add_up_within_a_step_and_not_across_steps():
    table = torch.nn.Parameter(torch.zeros(5, 1))
    optimiser = torch.optim.SGD([table], lr=1)

    def loss(*rows):
        return lambda: -F.embedding(torch.tensor(rows), table, sparse=True).sum()

    descend_together(optimiser, [loss(0, 0, 1), loss(1, 2)], None)
    descend_together(optimiser, [loss(2, 3)], None)
    assert table[:, 0].tolist() == [2, 2, 2, 1, 0]
