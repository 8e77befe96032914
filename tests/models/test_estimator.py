import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from flapcast.links.loading import load_history
from flapcast.models.evaluation.backtest import past_examples
from flapcast.models.risk.estimator import RiskClassifier
from flapcast.models.risk.hazards import HORIZONS, WEEK


def test_scikit_learn_can_clone_and_cross_validate_it(simulated):
    workspace, _ = simulated
    examples = past_examples(load_history(workspace), workspace.settings)[0].filter("weekly")
    flapped = np.column_stack([examples["flap_in"] < days for days in HORIZONS])
    classifier = clone(RiskClassifier(cv=2).set_params(l2_penalty=3))
    assert is_classifier(classifier)
    assert classifier.get_params() == {"cv": 2, "l2_penalty": 3, "random_state": 0}

    warned = cross_val_predict(
        classifier, examples, flapped, groups=examples["link"].to_numpy(), cv=GroupKFold(2)
    )[:, WEEK]
    assert flapped[warned, WEEK].mean() > 5 * flapped[~warned, WEEK].mean()
