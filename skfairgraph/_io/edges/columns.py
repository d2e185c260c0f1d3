"""The columns of an edge list: as the user states, as the recipe remembers, or as they look."""

from ..._utils.arguments import argument
from ..._utils.text import listed
from ..tables.encoder import ColumnEncoder
from ..tables.table import Column, Table
from .edge_list import EdgeChoices
from .ends import check_first_row, find_ends, has_header, named_ends, usable_columns
from .node_ids import NodeIds
from .weights import is_plainly_weight, named_weights


def choose_ends(
    table: Table, stated: EdgeChoices, recipe: ColumnEncoder, nodes: NodeIds
) -> list[Column]:
    """The source and the target: as stated, or as in the first edges, or else as they look."""
    weights = _known_weights(table, stated, recipe)
    if stated.source and stated.target:
        source = _stated(table, stated.source, "source")
        target = _stated(table, stated.target, "target")
        if source is target:
            raise ValueError(f"The column {source.title} cannot be both source and target.")
        return [source, target]
    usable = [each for each in usable_columns(table) if each is not weights]
    if len(usable) < 2:
        raise ValueError(f"{table.source} needs two columns, one for each end of an edge.")
    remembered = [_remembered(table, each) for each in (recipe.source, recipe.target)]
    if remembered[0] and remembered[1]:
        return [remembered[0], remembered[1]]
    if recipe.is_before_format_4:
        return named_ends(table) or usable[:2]
    leaves_no_choice = len(usable) == 2 and not recipe.directed
    if not (recipe.has_usual_ends or leaves_no_choice or named_ends(table)):
        raise ValueError(
            f"{table.source} lacks the columns {recipe.source!r} and {recipe.target!r}, which "
            f"were the ends of the first edges. Pass {argument('source')} and {argument('target')}."
        )
    ends = find_ends(table, usable, nodes)
    if nodes.ids is None and not any(table.names) and table.delimiter:
        check_first_row(table, ends)
    return ends


def choose_weights(
    table: Table, ends: list[Column], stated: EdgeChoices, recipe: ColumnEncoder, *, declared: bool
) -> Column | None:
    """``declared`` says that the file itself calls its third column a weight."""
    expected = stated.expected_weight(recipe)
    if expected is False:
        return None
    weights = _known_weights(table, stated, recipe)
    if weights is not None and weights not in ends:
        return weights
    last = max(each.number for each in ends)
    later = [] if has_header(table) else [c for c in usable_columns(table) if c.number > last]
    may_be_third = later and (expected is None or expected is True or len(later) == 1)
    if may_be_third and (
        declared or recipe.is_before_format_4 or is_plainly_weight(later[0], table)
    ):
        return later[0]
    if expected:
        where = "" if expected is True else f" in the column {expected!r}"
        raise ValueError(
            f"{table.source} has no weights, which were expected{where}. "
            f"Name their column with {argument('weight')}, or pass {argument('weight', False)}."
        )
    return None


def describe_unused(
    table: Table, used: list[Column | None], stated: EdgeChoices, recipe: ColumnEncoder
) -> list[str]:
    """A note on the other columns. A later file gets it only if one is named like a weight."""
    others = [each for each in usable_columns(table) if each not in used]
    is_news = recipe.source is None or named_weights(table) in others
    if not others or stated.weight is not None or not is_news:
        return []
    return [
        f"The edge columns {listed([each.title for each in others])} are not used; "
        f"{argument('weight')} names a weight column."
    ]


def reference_to(column: Column) -> str | int:
    """What a recipe remembers a column by."""
    return column.name or column.number


def _known_weights(table: Table, stated: EdgeChoices, recipe: ColumnEncoder) -> Column | None:
    if stated.weight:
        return _stated(table, stated.weight, "weight")
    if recipe.weight is None or isinstance(recipe.weight, bool):
        return named_weights(table)
    return _remembered(table, recipe.weight)


def _numbered(table: Table, number: str | int) -> Column | None:
    return next((each for each in table.columns if str(each.number) == str(number)), None)


def _stated(table: Table, given: str | int, role: str) -> Column:
    """A column by its name, or else by its number from 1."""
    column = table.find(str(given)) if table.has(str(given)) else _numbered(table, given)
    if column is not None:
        return column
    if any(table.names):
        raise ValueError(table.describe_absent([str(given)]))
    raise ValueError(
        f"{table.source} has no header, so {argument(role)} takes a number from 1 to "
        f"{len(table.columns)}, and not {given!r}."
    )


def _remembered(table: Table, reference: str | int | None) -> Column | None:
    """A column of the first edges. Its number means nothing in a file that has names."""
    if isinstance(reference, str):
        return table.find(reference) if table.has(reference) else None
    return None if reference is None or any(table.names) else _numbered(table, reference)
