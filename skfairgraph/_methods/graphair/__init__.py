"""Graphair (Ling, Jiang, Luo, Ji and Zou, 2023)."""
