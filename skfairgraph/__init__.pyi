# The one list of the top-level names. Imports, editors, the manual, the model file, the command
# line and the common tests all follow it.
from . import base as base
from . import datasets as datasets
from . import exceptions as exceptions
from . import inspection as inspection
from . import metrics as metrics
from . import nn as nn
from . import plot as plot
from . import testing as testing
from ._compose.neighbour_labels import NeighbourLabels as NeighbourLabels
from ._compose.node_features import NodeFeatures as NodeFeatures
from ._compose.on_features import OnFeatures as OnFeatures
from ._graph import Graph as Graph
from ._graph.pairs import NodePairs as NodePairs
from ._io.model_file import load_model as load_model
from ._io.model_file import save_model as save_model
from ._links.classifier import FairLinkClassifier as FairLinkClassifier
from ._methods.adversarial_gnn import AdversarialGNNClassifier as AdversarialGNNClassifier
from ._methods.edits.transformer import EDITSTransformer as EDITSTransformer
from ._methods.fair_gnn import FairGNNClassifier as FairGNNClassifier
from ._methods.fairest.transformer import FairESTTransformer as FairESTTransformer
from ._methods.fairgb import FairGBClassifier as FairGBClassifier
from ._methods.fairgkd import FairGKDClassifier as FairGKDClassifier
from ._methods.fairinv import FairINVClassifier as FairINVClassifier
from ._methods.fairsad import FairSADClassifier as FairSADClassifier
from ._methods.fairsin import FairSINClassifier as FairSINClassifier
from ._methods.fairvgnn import FairVGNNClassifier as FairVGNNClassifier
from ._methods.graphair.transformer import GraphairTransformer as GraphairTransformer
from ._methods.nifty import NIFTYClassifier as NIFTYClassifier
from ._models.blend import GraphBlendClassifier as GraphBlendClassifier
from ._models.cluster import on_cluster as on_cluster
from ._models.linear import GraphLinearClassifier as GraphLinearClassifier
from ._models.trees import GraphTreesClassifier as GraphTreesClassifier
from ._regression.estimator import FairGNNRegressor as FairGNNRegressor
from ._selection.compare import compare as compare
from ._selection.fair_gnn_cv import FairGNNClassifierCV as FairGNNClassifierCV
from ._selection.fair_threshold import FairThresholdClassifier as FairThresholdClassifier

__version__: str
