"""The nodes that edges may name."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arguments import argument
from ..tables.findings import Findings
from ..tables.ids import as_ids, canonical, find_rows, positions
from ..tables.table import Column


@dataclass
class NodeIds:
    ids: pa.Array | None  # None without a table of nodes, until the edges have named them
    by_number: bool = False  # the table has no ids, and edges name its rows
    first_number: int = 0  # what the edges then call the first row
    is_batch: bool = False  # new rows alone, whose edges may well name earlier ones

    @property
    def are_text(self) -> bool:
        return self.ids is not None and pa.types.is_string(self.ids.type)

    def some_begins_with(self, *marks: str) -> bool:
        begins = (pc.any(pc.starts_with(self.ids, each)).as_py() for each in marks)
        return self.are_text and any(begins)

    def has(self, cells: list[str]) -> np.ndarray:
        """Which of a few cells are ids. Without a table of nodes, any that is filled could be."""
        if self.ids is None:
            return np.array(list(map(bool, cells)), dtype=bool)
        values: list[Any] = list(map(canonical, cells))
        if not self.are_text:
            is_whole = re.compile(r"-?[0-9]{1,19}").fullmatch
            numbers = (int(each) - self.first_number if is_whole(each) else None for each in values)
            values = [each if each is not None and abs(each) < 2**63 else None for each in numbers]
        found = self.ids.filter(pc.is_in(self.ids, pa.array(values, self.ids.type)))
        return np.fromiter(map(set(found.to_pylist()).__contains__, values), bool)

    def find(self, columns: list[Column]) -> list[np.ndarray]:
        """The row of the node that each cell names. Without a table, these become the nodes."""
        if self.ids is None:
            named = list(map(as_ids, columns))
            if len({each.type for each in named}) > 1:
                named = [each.cast(pa.string()) for each in named]
            ids = pa.concat_arrays(named).unique()
            self.ids = ids.sort()
            return [positions(each, self.ids) for each in named]
        ids = self.ids
        problem = "is not an id in the nodes table. Add that node, or remove its edges."
        if self.is_batch:
            problem += (
                f" If it is someone known already, pass those as {argument('context')}, and all "
                f"links of new people as {argument('edges')}."
            )
        if self.by_number:
            ids = pc.add(ids, self.first_number)
            problem = (
                f"is not a row number from {ids[0]} to {ids[-1]}. If the edges use ids, pass "
                f"{argument('id')}."
            )
        with ThreadPoolExecutor() as pool:  # Arrow releases the GIL during a lookup
            results = [pool.submit(find_rows, column, ids, problem) for column in columns]
        rows, findings = [], Findings()
        for result in results:
            with findings.collecting():
                rows.append(result.result())
        findings.raise_problems()
        return rows
