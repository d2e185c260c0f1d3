"""The table of nodes: from its cells to ids, labels, groups and features."""
