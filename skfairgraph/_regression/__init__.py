"""The regressor: a linear part on neighbour averages, and a network for what that leaves."""
