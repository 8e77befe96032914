import json
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from flapcast.cli.backtest import backtest
from flapcast.errors import UsageError
from flapcast.links.loading import load_history
from flapcast.models.evaluation.backtest import past_examples, replay
from flapcast.models.features.timeline import build_timeline, day_number
from flapcast.models.risk.examples import gather_examples
from flapcast.models.risk.inputs import all_names


def test_flapcast_beats_every_rule_on_a_simulated_fleet(simulated):
    workspace, fleet = simulated
    as_of = str(fleet.start + timedelta(35))
    result = CliRunner().invoke(backtest, ["-w", workspace.root, "--as-of", as_of, "-o", "json"])
    methods = pl.DataFrame(json.loads(result.stdout))
    rules = methods.filter(pl.col("predicted").is_null())
    assert len(rules) == 4
    for measure in ("average_precision", "average_precision_quiet"):
        assert methods.filter(method="Flapcast")[measure].item() > rules[measure].max()
    assert (rules["lead_low"] < rules["lead"]).all()
    assert "95% interval" in result.stderr.splitlines()[-1]


AFTER_REPAIRS = ("optics_after_repairs", "counters_after_repairs")


def test_a_past_cutoff_sees_nothing_of_the_days_after_it(simulated, tmp_path):
    workspace, fleet = simulated
    day = fleet.start + timedelta(30)

    def features(as_of):
        history = load_history(workspace, as_of)
        # Only the newest night reads the part of a day that followed a repair.
        whole_days = {name: getattr(history, name).clear() for name in AFTER_REPAIRS}
        timeline = build_timeline(replace(history, **whole_days))
        links = timeline.links.with_columns(weight=1.0)
        cutoffs = [day_number(day)]
        return gather_examples(timeline, links, cutoffs, workspace.settings, tmp_path)

    columns = ["link", *all_names(then := features(day))]
    assert len(columns) > 200
    assert_frame_equal(features(fleet.today)[columns], then[columns])


def test_a_backtest_says_what_it_lacks(stored):
    optics = pl.DataFrame({"day": np.arange(-15, 0), "device": "d", "port": "p", "bias_ma": 9.0})
    workspace = stored(optics=optics)
    history = load_history(workspace)
    with pytest.raises(UsageError, match="needs logs, or counters"):
        replay(history, workspace.settings)
    with pytest.raises(UsageError, match="needs 12 days of data, and this workspace has 5"):
        past_examples(load_history(workspace, history.as_of - timedelta(10)), workspace.settings)


@pytest.mark.usefixtures("public_data")
def test_the_real_lasers_that_fail_rank_first_and_on_time(pytestconfig):
    command = [sys.executable, pytestconfig.rootpath / "models/evaluate.py", "lasers", "-o", "json"]
    worst = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[:3]
    assert {laser["port"] for laser in worst} == {"101", "106", "110"}
    for laser in worst:
        assert abs(laser["eol_h"] - laser["failed_h"]) <= 400
        assert laser["eol_h_low"] <= laser["failed_h"] <= laser["eol_h_high"]
        assert laser["eol_h_high"] - laser["eol_h_low"] <= 1000
