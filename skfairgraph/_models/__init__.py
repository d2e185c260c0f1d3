"""Models that aim at accuracy alone: the candidates of the search, and their blend."""
