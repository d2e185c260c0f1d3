"""Edges in any layout, as an adjacency matrix over the nodes' rows."""
