"""scikit-learn's own checks, on every public estimator and on the example of a new one."""

import pytest
from helpers import all_estimators
from new_method import MeanMatchingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from skfairgraph import FairThresholdClassifier

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfairgraph.exceptions.NoGroupsWarning",
    "ignore::skfairgraph.exceptions.ConstantPredictionWarning",
)


def expected_failures(estimator):
    reason = "repeating a node changes the scaling and the held-out nodes, and a weight does not"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        *all_estimators(),
        FairThresholdClassifier(LogisticRegression()),
        MeanMatchingClassifier(max_epochs=60, random_state=0),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_the_checks_run_on_real_arrays():
    assert all(get_tags(each).input_tags.two_d_array for each in all_estimators())
