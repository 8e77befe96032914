import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from flapcast.models.evaluation.backtest import FLAPCAST, NOTEBOOK
from flapcast.models.evaluation.bootstrap import lead
from flapcast.models.evaluation.metrics import verdict


def replayed(links, skill, other_skill):
    rng = np.random.default_rng(0)
    flapped = rng.random(links) < 0.1
    scores = {
        name: (flapped * of + rng.normal(size=links)).round(1)
        for name, of in ((FLAPCAST, skill), (NOTEBOOK, other_skill))
    }
    return pl.DataFrame(
        {"flapped_7": flapped, "weight_7": rng.random(links), **scores}
    ).with_row_index("link")


def test_the_lead_is_the_difference_of_scikit_learn_s_average_precisions():
    rows = replayed(500, 2, 1)
    ours, theirs = (
        average_precision_score(rows["flapped_7"], rows[name], sample_weight=rows["weight_7"])
        for name in (FLAPCAST, NOTEBOOK)
    )
    difference, low, high = lead(rows, FLAPCAST, NOTEBOOK)
    assert difference == pytest.approx(ours - theirs)
    assert 0 < low < difference < high


def test_the_same_links_seen_in_more_weeks_are_no_more_evidence():
    rows = replayed(300, 1, 1)
    assert lead(pl.concat([rows] * 9), FLAPCAST, NOTEBOOK) == pytest.approx(
        lead(rows, FLAPCAST, NOTEBOOK)
    )


@pytest.mark.parametrize(
    ("interval", "failing_links", "words"),
    [
        ((0.05, 0.01, 0.09), 80, "lead is real: +0.050 in AP against the notebook model"),
        ((0.05, -0.01, 0.11), 80, "too short to tell"),
        ((-0.05, -0.09, -0.01), 80, "is behind"),
        ((0.5, 0.4, 0.6), 3, "too short to rank the methods: 3 links failed"),
    ],
)
def test_the_verdict_claims_no_more_than_the_interval(interval, failing_links, words):
    methods = pl.DataFrame(
        [
            (FLAPCAST, 0.6, None, None, None),
            ("low Rx", 0.1, 0.5, 0.4, 0.6),
            (NOTEBOOK, 0.55, *interval),
        ],
        ["method", "average_precision", "lead", "lead_low", "lead_high"],
        orient="row",
    )
    assert words in verdict(methods, failing_links)
