"""The tag by which an estimator says that it takes graphs."""

from dataclasses import dataclass, fields
from typing import Any, Self

from sklearn.utils import Tags, get_tags

from .._compose.wrapped import estimators_within


@dataclass
class GraphTags(Tags):
    """scikit-learn's tags, with ``takes_graphs``. The base classes here return them.

    Any other estimator that takes a Graph can return ``GraphTags.of(super().__sklearn_tags__())``.

    Examples
    --------
    >>> from sklearn.utils import get_tags
    >>> from skfairgraph import NodeFeatures
    >>> get_tags(NodeFeatures()).takes_graphs
    True
    """

    takes_graphs: bool = True

    @classmethod
    def of(cls, tags: Tags) -> Self:
        """The same tags, for an estimator that takes graphs."""
        return cls(**{each.name: getattr(tags, each.name) for each in fields(tags)})


def takes_graphs(estimator: Any) -> bool:
    """Whether an estimator has the tag ``takes_graphs``, or wraps one that has.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> from skfairgraph import NodeFeatures
    >>> from skfairgraph.base import takes_graphs
    >>> linear = LogisticRegression()
    >>> takes_graphs(linear), takes_graphs(make_pipeline(NodeFeatures(), linear))
    (False, True)
    """
    tagged = (each for each in estimators_within(estimator) if hasattr(each, "__sklearn_tags__"))
    return any(getattr(get_tags(each), "takes_graphs", False) for each in tagged)
