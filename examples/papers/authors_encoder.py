"""The GCN and GIN of the published runs on Bail, as a user's own encoder."""

import torch
from torch import nn
from torch_geometric.nn import GINConv, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm


class AuthorsEncoder(nn.Module):
    """Columns in [-1, 1] and not centred; s, the first, is 0 or 1; GIN counts a node twice."""

    def __init__(self, kind, raw, n_features, width):
        super().__init__()
        self.kind, self.raw, self.aggregated = kind, torch.tensor(raw).float(), {}
        norm = [nn.BatchNorm1d(width)] if kind == "gin" else []
        self.layers = nn.Sequential(nn.Linear(n_features, width), *norm)

    def unsoftened(self, x):
        """The raw columns in place of the library's softened ones, except where FairEST edited."""
        if x.shape != self.raw.shape:  # the library's trial run
            return x
        is_unedited = (x.gather(0, self.raw.argsort(dim=0)).diff(dim=0) >= 0).all(dim=0)
        return torch.where(is_unedited, self.raw, x)

    def aggregate(self, x, edge_index):
        x = self.unsoftened(x)
        low, high = x.aminmax(dim=0)
        x = (x - low) / (high - low).clamp(min=1e-12)
        x[:, 1:] = 2 * x[:, 1:] - 1
        if self.kind == "gin":
            return GINConv(nn.Identity(), eps=1.0).to(x.dtype)(x, edge_index)
        return SimpleConv()(x, *gcn_norm(edge_index, num_nodes=len(x), dtype=x.dtype))

    def forward(self, x, edge_index):
        # Each version of the graph has its own edge_index, and tensors hash by identity.
        if edge_index not in self.aggregated:
            self.aggregated[edge_index] = self.aggregate(x, edge_index)
        return self.layers(self.aggregated[edge_index])
