"""The baseline: FairGNNClassifier(penalty="train") as a plain full-batch PyG script."""

import copy
import time
import warnings

import numpy as np
import torch
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from timing import seconds
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv
from torch_geometric.utils import to_torch_csr_tensor

warnings.filterwarnings("ignore", message="Sparse (CSR|invariant)")


class Layer(nn.Module):
    def __init__(self, encoder, n_in, width, is_first, is_last):
        super().__init__()
        self.before, after = nn.Identity(), []
        if encoder == "gcn":
            if is_first:
                self.before = nn.Linear(n_in, width, bias=False)
            self.conv = GCNConv(width, width, cached=True)
        elif encoder == "gin":
            self.conv, after = GINConv(nn.Linear(n_in, width)), [nn.BatchNorm1d(width)]
        elif encoder == "gat":
            self.conv = GATConv(n_in, width)
        else:
            self.conv = SAGEConv(n_in, width)
            after = [nn.ReLU(), nn.BatchNorm1d(width), nn.Dropout(0.5)]
        if encoder != "sage" and not is_last:
            after += [nn.ReLU(), nn.Dropout(0.5)]
        self.after = nn.Sequential(*after)

    def forward(self, x, edges):
        return self.after(self.conv(self.before(x), edges))


class Model(nn.Module):
    def __init__(self, encoder, n_features, width=16, n_layers=1):
        super().__init__()
        self.layers = nn.ModuleList(
            Layer(encoder, width if depth else n_features, width, not depth, depth == n_layers - 1)
            for depth in range(n_layers)
        )
        self.head = nn.Linear(width, 2)

    def forward(self, x, edges):
        for layer in self.layers:
            x = layer(x, edges)
        return self.head(x)


def tensors(graph):
    """Standardised features, and the edges in both forms that PyG takes."""
    data = graph.to_pyg()
    x = (data.x - data.x.mean(dim=0)) / data.x.std(dim=0).clamp(min=1e-9)
    transposed = to_torch_csr_tensor(data.edge_index.flip(0), size=(len(x), len(x)))
    return x, {"edge index": data.edge_index, "CSR": transposed}


def gaps(p, y, s):
    parity = abs(p[s == 0].mean() - p[s == 1].mean())
    return parity + abs(p[(s == 0) & (y == 1)].mean() - p[(s == 1) & (y == 1)].mean())


def fit(encoder, x, edges, y, s, train, val, epochs, **shape):
    model, best, best_state = Model(encoder, x.shape[1], **shape), -np.inf, None
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=1e-3)
    y_train, s_train = torch.tensor(y[train]), torch.tensor(s[train])
    for _ in range(epochs):
        model.train()
        for _ in range(5):
            optimiser.zero_grad()
            logits = model(x, edges)[train]
            loss = functional.cross_entropy(logits, y_train)
            (loss + gaps(logits.softmax(dim=1)[:, 1], y_train, s_train)).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            p = model(x, edges)[val].softmax(dim=1)[:, 1].numpy()
        score = accuracy_score(y[val], p > 0.5) + f1_score(y[val], p > 0.5)
        score += roc_auc_score(y[val], p) - gaps(p > 0.5, y[val], s[val])
        if score > best:
            best, best_state = score, copy.deepcopy(model.state_dict())
    return best_state


def seconds_an_epoch(encoder, data, budget=1.5, **shape):
    """An epoch's time with the faster form of the edges, measured for about ``budget`` seconds."""
    x, forms = tensors(data.graph)

    def timed(edges, epochs):
        start = time.perf_counter()
        fit(encoder, x, edges, data.target, data.graph.s, data.train, data.val, epochs, **shape)
        return (time.perf_counter() - start) / epochs

    timed(forms["CSR"], 1)  # loads what torch loads on first use
    # Two epochs, so that the one-off normalisation of a cached GCN does not pick the form.
    first = {name: timed(edges, 2) for name, edges in forms.items()}
    faster = min(first, key=first.get)
    return min(first[faster], timed(forms[faster], int(np.clip(budget / first[faster], 3, 200))))


def seconds_a_pass(x, forms):
    """The time of one GCN layer with the faster form of the edges: forward, and both ways."""
    conv = GCNConv(x.shape[1], 16)
    forward = min(seconds(torch.no_grad()(conv), lambda e=e: (x, e)) for e in forms.values())
    return forward, min(seconds(lambda e=e: conv(x, e).sum().backward()) for e in forms.values())
