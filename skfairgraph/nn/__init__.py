"""The torch parts that a method is written with: encoders, batches, penalties and the trainer.

In the examples, ``trainer`` is the argument of
:meth:`skfairgraph.base.NetworkClassifier.make_epoch`.
"""

from .._tasks.base import Task
from .._tasks.classes import Classification
from .._tasks.logits import cross_entropy, softmax
from ._adam import Adam
from ._adversary import Adversary
from ._batches import Batch, Block, RawBatch
from ._bernoulli import relaxed_bernoulli
from ._contrastive import info_nce
from ._encoders import make_encoder
from ._layers import Dropout
from ._loop import Epoch as Epoch
from ._loop import Schedule, train
from ._loop import Validate as Validate
from ._network import Network
from ._penalties import DecisionGaps, ProbabilityGaps, penalised_loss
from ._reader import Plan, Reader
from ._runtime import seeded
from ._trainer import Trainer

__all__ = [
    "Adam",
    "Adversary",
    "Batch",
    "Block",
    "Classification",
    "DecisionGaps",
    "Dropout",
    "Network",
    "Plan",
    "ProbabilityGaps",
    "RawBatch",
    "Reader",
    "Schedule",
    "Task",
    "Trainer",
    "cross_entropy",
    "info_nce",
    "make_encoder",
    "penalised_loss",
    "relaxed_bernoulli",
    "seeded",
    "softmax",
    "train",
]
