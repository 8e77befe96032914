"""A fleet that fails for reasons unknown to the prior, and not for one that it knows."""

import json
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from flapcast.links.loading import load_history
from flapcast.models.risk.training import train_when_due
from flapcast.models.scoring import score

PORTS, DAYS = 640, 56
LINK = np.arange(PORTS)
FADING, BAD_LOT, FALSE_LOSS = LINK[:96], LINK[100:640:12], LINK[101:640:6]
"""A margin fades and the link fails; a lot fails unwarned; an Rx monitor only drifts."""
ONSET = np.linspace(-DAYS + 6, -2, len(FADING))
FADES_IN_DAYS = 8


def link_ids(links):
    return [f"leaf{link % 40}:{link}" for link in links]


@pytest.fixture(scope="module")
def workspace(stored):
    rng = np.random.default_rng(1)
    day = np.arange(-DAYS, 0)[:, None] + 0.5
    margin = rng.normal(20, 2, PORTS) + rng.normal(0, 0.25, (DAYS, PORTS))
    faded = ((day - ONSET) / FADES_IN_DAYS).clip(0, 1)
    margin[:, FADING] -= 2 * faded
    rx = rng.normal(-1, 0.4, PORTS) + rng.normal(0, 0.03, (DAYS, PORTS))
    rx[:, FALSE_LOSS] -= 3.5 * ((day - rng.uniform(-50, -15, len(FALSE_LOSS))) / 8).clip(0, 1)
    rate = np.full((DAYS, PORTS), 3e-4)
    rate[:, FADING] += 0.3 * (faded == 1)
    rate[:, BAD_LOT] += 0.015
    lot = np.where(np.isin(LINK, BAD_LOT), 40, rng.integers(10, 24, PORTS))

    ports = pl.DataFrame(
        {
            "link": link_ids(LINK),
            "serial": [f"K{n}W{i:04}" for n, i in zip(lot, rng.permutation(PORTS), strict=True)],
        }
    )
    ports = ports.select(
        "serial",
        pl.col("link")
        .str.split_exact(":", 1)
        .struct.rename_fields(["device", "port"])
        .struct.unnest(),
    )
    optics = ports[np.tile(LINK, DAYS)].with_columns(
        day=day.repeat(PORTS), rx_power_dbm=rx.ravel(), dsp_margin=margin.ravel()
    )
    when, link = np.nonzero(rng.random(rate.shape) < rate)
    downs = (
        ports[link]
        .drop("serial")
        .with_columns(day=when - DAYS + rng.uniform(0.55, 0.95, len(link)), state=pl.lit("down"))
    )
    ups = downs.with_columns(pl.col("day") + 1e-4, state=pl.lit("up"))
    return stored(optics=optics, events=pl.concat([downs, ups]))


@pytest.fixture(scope="module")
def nights(workspace):
    """The scores by the prior, and by a trained model."""
    history = load_history(workspace, date(2026, 3, 1))
    by_prior = score(history, workspace.models, workspace.settings)
    assert train_when_due(history, workspace.models, workspace.settings)
    return by_prior, score(history, workspace.models, workspace.settings)


def rows_of(scores, links):
    return scores.tables["risk"].filter(pl.col("link_id").is_in(link_ids(links)))


def test_a_faint_sign_that_foretold_failures_warns_of_the_next(nights):
    about_to_fail = FADING[(ONSET > -FADES_IN_DAYS - 0.4) & (ONSET < -5.5)]
    by_prior, trained = (rows_of(scores, about_to_fail) for scores in nights)
    assert len(trained) >= 5
    assert trained["p_flap_7d"].median() > max(0.3, 3 * by_prior["p_flap_7d"].median())
    assert set(trained["cause"]) == {"anomaly"}
    assert all("dsp_margin fell from" in str(nights[1].evidence[i][0]) for i in trained["link_id"])


def test_a_symptom_that_proves_harmless_stops_raising_alarms(nights):
    by_prior, trained = (rows_of(scores, FALSE_LOSS)["status"] == "ok" for scores in nights)
    assert not by_prior.any()
    assert trained.mean() > 0.9


def test_a_bad_lot_is_found_in_the_serials(nights):
    blamed = nights[1].tables["risk"].filter(cause="cohort")["link_id"]
    assert set(blamed) <= set(link_ids(BAD_LOT))
    assert len(blamed) > len(BAD_LOT) / 2
    assert "serial K4" in str(nights[1].evidence[blamed[0]][-1])


@pytest.mark.usefixtures("nights")
def test_the_card_tells_what_matters_in_this_fleet(workspace):
    [path] = workspace.models.glob("*/card.json")
    card = json.loads(path.read_text())
    assert card["what_matters"]["falling dsp_margin"] > 0.1
    assert card["trial"]["figures"]["log_loss"] < card["trial"]["rival_figures"]["log_loss"]
    assert card["harmless_symptoms"] == ["loss"]


def test_a_signal_that_is_no_longer_collected_raises_no_risk(workspace, nights):
    history = replace(load_history(workspace), signal_names=())
    without = score(history, workspace.models, workspace.settings).tables["risk"]
    both = without.join(nights[1].tables["risk"], on="link_id")
    assert set(both["basis"]) == {"trained"}
    assert (both["p_flap_7d"] <= both["p_flap_7d_right"]).all()
    assert "anomaly" not in both["cause"]
