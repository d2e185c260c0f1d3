"""EDITS (Dong, Liu, Jalaian and Li, 2022)."""
