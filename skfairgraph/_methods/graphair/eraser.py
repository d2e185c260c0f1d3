"""A layer that removes the directions in which the groups differ."""

import torch
from torch import Tensor, nn


class Eraser(nn.Module):
    """An orthogonal projection, after which no linear model can tell the groups apart.

    It removes the directions between the groups' means, and the one in which their spreads differ
    most, which a later ReLU would turn into a difference of means. A direction stays if it
    separates the groups by less than ``tolerance`` standard deviations beyond chance: it leaks
    little, and may be all that the label has.

    While ``groups`` holds the group codes of its input's rows, it refits itself to that input.
    """

    projection: Tensor

    def __init__(self, width: int, tolerance: float) -> None:
        super().__init__()
        self.tolerance = tolerance
        self.groups: Tensor | None = None
        self.register_buffer("projection", torch.eye(width))

    def forward(self, h: Tensor) -> Tensor:
        if self.groups is not None and h.detach().sum().isfinite():
            known = self.groups >= 0
            basis = self._leaking_directions(h.detach()[known], self.groups[known])
            self.projection = torch.eye(h.shape[1]).to(h) - (basis @ basis.T).to(h)
        return h @ self.projection

    def _leaking_directions(self, h: Tensor, groups: Tensor) -> Tensor:
        parts = [h[groups == group].double() for group in groups.unique()]
        if len(parts) < 2:
            return h.new_zeros(h.shape[1], 0)
        sizes = parts[0].new_tensor([len(part) for part in parts])
        means = torch.stack([part.mean(dim=0) for part in parts])
        covariances = torch.stack([part.T.cov(correction=0).view(h.shape[1], -1) for part in parts])
        means -= means.mean(dim=0)
        variances, axes = torch.linalg.eigh(covariances.mean(dim=0) + means.T @ means / len(parts))
        varies = variances > max(1e-8 * float(variances[-1]), 1e-12)
        if not varies.any():
            return h.new_zeros(h.shape[1], 0)
        axes, deviations = axes[:, varies], variances[varies].sqrt()
        whiten = axes / deviations
        by_chance = len(deviations) / sizes

        contrasts, lengths, _ = torch.linalg.svd(means @ whiten, full_matrices=False)
        leaks = (lengths**2 - by_chance.mean()) * 4 / len(parts) > self.tolerance**2
        directions = [means.T @ contrasts[:, leaks]]

        # By chance alone, a sample's variances differ from the true ones by about 2 √(d / n).
        excess, turns = torch.linalg.eigh(whiten.T @ (covariances - covariances.mean(0)) @ whiten)
        beyond = excess**2 - 4 * by_chance.unsqueeze(1)
        group, place = divmod(int(beyond.argmax()), len(deviations))
        if beyond[group, place] > (self.tolerance / 3) ** 2:
            directions.append((axes * deviations) @ turns[group, :, place : place + 1])
        stacked = torch.cat(directions, dim=1)
        basis, lengths, _ = torch.linalg.svd(stacked / stacked.norm(dim=0), full_matrices=False)
        return basis[:, lengths > 1e-4]
