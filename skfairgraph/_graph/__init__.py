"""The Graph, and the checks that bring every form of input into it."""

from .graph import Graph, as_graph, is_plain

__all__ = ["Graph", "as_graph", "is_plain"]
