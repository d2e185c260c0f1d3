"""Plots, as scikit-learn Display classes. matplotlib is imported only when one is drawn."""

from ._graphs import CorrelationDisplay, HomophilyDisplay, HomophilyHeatmapDisplay
from ._models import FrontierDisplay, GroupRatesDisplay

__all__ = [
    "CorrelationDisplay",
    "FrontierDisplay",
    "GroupRatesDisplay",
    "HomophilyDisplay",
    "HomophilyHeatmapDisplay",
]
