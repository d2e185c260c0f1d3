"""The baseline: an epoch of Graphair, as the paper's equations in plain dense torch."""

import torch
from torch import nn
from torch.distributions import RelaxedBernoulli
from torch.nn import functional

WIDTH = 64


def normalise(A):
    A = A + torch.eye(len(A))
    factors = A.sum(dim=1).rsqrt()
    return factors[:, None] * A * factors


class GCN(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.first, self.second = nn.Linear(n_features, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, A, X):
        return A @ self.second((A @ self.first(X)).relu())


def mlp(n_out):
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, n_out))


def draw(chances):
    relaxed = RelaxedBernoulli(1.0, probs=chances, validate_args=False).rsample()
    return relaxed + (relaxed.round() - relaxed).detach()


def one_way_contrast(h, other):
    between, within = (h @ other.T / 0.07).exp(), (h @ h.T / 0.07).exp()
    return -(between.diag() / (between.sum(1) + within.sum(1) - within.diag())).log().mean()


def make_epoch(graph):
    X, A, s = (torch.tensor(each).float() for each in (graph.X, graph.A.toarray(), graph.s))
    original, n_features = normalise(A), X.shape[1]
    g, f, k = GCN(n_features), GCN(n_features), GCN(n_features)
    for_edges, for_mask, head = mlp(WIDTH), mlp(n_features), mlp(1)
    learning = torch.optim.Adam(nn.ModuleList([g, f, for_edges, for_mask]).parameters())
    guessing = torch.optim.Adam(nn.ModuleList([k, head]).parameters())

    def guess(A, X):
        return functional.binary_cross_entropy_with_logits(head(k(A, X))[:, 0], s)

    def epoch():
        z = g(original, X)
        z_edges = for_edges(z)
        scores = z_edges @ z_edges.T
        drawn = draw((scores.sigmoid() + A) / 2).triu(1)
        view, masked = normalise(drawn + drawn.T), X * draw(for_mask(z).sigmoid())
        guessing.zero_grad()
        guess(view.detach(), masked.detach()).backward()
        guessing.step()
        h, other = functional.normalize(f(original, X)), functional.normalize(f(view, masked))
        loss = (one_way_contrast(h, other) + one_way_contrast(other, h)) / 20 - guess(view, masked)
        loss += functional.binary_cross_entropy_with_logits(scores, A)
        learning.zero_grad()
        (loss + functional.mse_loss(masked, X)).backward()
        learning.step()

    return epoch
