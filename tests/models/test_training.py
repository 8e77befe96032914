import json
import pickle
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flapcast.links.loading import load_history
from flapcast.models.features import batches, partitioning
from flapcast.models.features.timeline import day_number
from flapcast.models.risk import promotion, training
from flapcast.models.risk.prior import Prior
from flapcast.models.risk.training import describe_model, model_in_use, train_when_due
from flapcast.models.scoring import score
from flapcast.settings import Settings
from flapcast.storage.workspace import Workspace

SETTINGS = Settings()


@pytest.fixture(scope="module")
def history(simulated):
    return load_history(simulated[0])


@pytest.fixture(scope="module")
def trained(history, tmp_path_factory):
    """A folder with a promoted model, and the steps of its training, to be replayed at no cost."""
    folder, steps = tmp_path_factory.mktemp("models"), {}
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_examples", "rolling_origin", "judge", "fit"):

            def recorded(*args, name=name, step=getattr(training, name)):  # noqa: B008
                return steps.setdefault(name, step(*args))

            patch.setattr(training, name, recorded)
        assert train_when_due(history, folder, SETTINGS)
    return folder, steps


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    for name, result in trained[1].items():
        monkeypatch.setattr(training, name, lambda *_, result=result: result)
    return Path(shutil.copytree(trained[0], tmp_path / "models"))


def later(history, days):
    return replace(history, as_of=history.as_of + timedelta(days))


def assert_same(scores, others):
    for name, table in (scores.tables | scores.forecasts).items():
        assert_frame_equal(table, (others.tables | others.forecasts)[name], check_exact=True)
    assert scores.evidence == others.evidence


def test_planted_faults_lead_the_trained_ranking(simulated, history, folder):
    risk = score(history, folder, SETTINGS).tables["risk"]
    standing = simulated[1].faults().filter(pl.col("end_ts").is_null())
    assert set(risk["basis"]) == {"trained"}
    assert set(risk["link_id"].head(10)) <= set(standing["link_id"])


def test_the_card_tells_of_a_trial_on_later_days(history, folder):
    [version] = folder.iterdir()
    card = json.loads((version / "card.json").read_text())
    holdout = card["trial"]
    assert card["first_cutoff"] < holdout["first_cutoff"] <= str(history.as_of - timedelta(7))
    behind = holdout["figures"]["log_loss"] - holdout["rival_figures"]["log_loss"]
    assert behind < 1.645 * holdout["log_loss_error"] < 0.1 * holdout["figures"]["log_loss"]
    assert "scikit-learn" in card["libraries"]


def test_a_loaded_model_predicts_as_the_trained_one_did(history, trained):
    folder, steps = trained
    examples = steps["_examples"].tail(200)
    loaded = model_in_use(folder, history.as_of)
    assert (loaded.classifier.predict_proba(examples) == steps["fit"].predict_proba(examples)).all()


def test_training_again_gives_the_same_model(history, trained, tmp_path):
    version = train_when_due(history, tmp_path, SETTINGS)
    assert (trained[0] / version).is_dir()
    assert_same(score(history, tmp_path, SETTINGS), score(history, trained[0], SETTINGS))


def test_training_is_weekly_unless_forced(history, folder):
    assert train_when_due(later(history, 6), folder, SETTINGS) is None
    assert train_when_due(later(history, 6), folder, SETTINGS, force=True)
    assert train_when_due(later(history, 13), folder, SETTINGS)


def test_no_model_scores_a_day_before_its_own(history, folder):
    assert model_in_use(folder, history.as_of - timedelta(1)).basis == "prior"


def test_the_holdout_pools_models_that_saw_none_of_its_days(history, trained, monkeypatch):
    examples, origins = trained[1]["_examples"], []
    monkeypatch.setattr(promotion, "fit", lambda _, as_of: origins.append(as_of) or Prior())
    stretches = promotion.rolling_origin(examples, day_number(history.as_of))
    assert len(stretches) == 3
    assert all(
        origin <= rows["cutoff"].min() for origin, rows in zip(origins, stretches, strict=True)
    )
    assert pl.concat(stretches)["link", "cutoff"].is_unique().all()


def with_verdict(monkeypatch, holdout, errors_behind):
    loss = holdout.champion_metrics.log_loss + errors_behind * holdout.log_loss_error
    metrics = holdout.metrics.model_copy(update={"log_loss": loss})
    monkeypatch.setattr(
        training, "judge", lambda *_: holdout.model_copy(update={"metrics": metrics})
    )


def test_a_candidate_that_clearly_loses_gives_way_to_the_prior(
    history, trained, folder, monkeypatch
):
    with_verdict(monkeypatch, trained[1]["judge"], errors_behind=3)
    assert train_when_due(later(history, 7), folder, SETTINGS) is None
    assert len(list(folder.glob("*/card.json"))) == 2
    assert model_in_use(folder, later(history, 7).as_of).basis == "prior"


@pytest.mark.parametrize("judged", [True, False])
def test_no_old_model_is_kept_for_want_of_a_verdict(history, trained, folder, monkeypatch, judged):
    with_verdict(monkeypatch, trained[1]["judge"], errors_behind=0.5)
    if not judged:
        monkeypatch.setattr(training, "judge", lambda *_: None)
    next_week = later(history, 7)
    version = train_when_due(next_week, folder, SETTINGS)
    assert version.startswith(str(next_week.as_of))
    assert describe_model(folder, next_week.as_of)["version"] == version


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("model.skops", lambda content: content[:-9]),
        ("model.skops", lambda _: pickle.dumps("a pickle")),
        ("card.json", lambda _: b""),
        ("card.json", lambda content: content.replace(b'"scikit-learn": "', b'"scikit-learn": "0')),
    ],
)
def test_an_unusable_model_is_replaced_loudly(history, folder, caplog, file, damage):
    [path] = folder.glob(f"*/{file}")
    path.write_bytes(damage(path.read_bytes()))
    assert model_in_use(folder, history.as_of).basis == "prior"
    assert f"{path.parent} cannot be loaded" in caplog.text
    version = train_when_due(later(history, 1), folder, SETTINGS)
    assert model_in_use(folder, later(history, 1).as_of).version == version


@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_while_saving_is_mended_by_the_next_run(history, folder, monkeypatch, renames):
    [version], rename, done = folder.iterdir(), Path.rename, []

    def dying(path, target):
        if len(done) == renames:
            raise KeyboardInterrupt
        done.append(rename(path, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Path, "rename", dying)
        train_when_due(history, folder, SETTINGS, force=True)
    train_when_due(history, folder, SETTINGS)
    assert model_in_use(folder, history.as_of).version == version.name


def test_scores_do_not_depend_on_batches_or_on_who_maps(history, folder, monkeypatch):
    def elsewhere(work, jobs):
        work, jobs = pickle.loads(pickle.dumps((work, list(jobs))))
        return [work(job) for job in reversed(jobs)][::-1]

    whole = score(history, folder, SETTINGS)
    for module in (batches, partitioning):
        monkeypatch.setattr(module, "BATCH_LINKS", 100)
    assert_same(score(history, folder, SETTINGS, elsewhere), whole)
    assert [path.name[:10] for path in folder.iterdir()] == [str(history.as_of)]


def test_rows_from_as_of_on_change_no_score(simulated, history, folder, stored, tmp_path):
    workspace, fleet = simulated
    copy = Workspace(Path(shutil.copytree(workspace.root, tmp_path / "copy")))
    midnight = pl.lit(history.as_of).cast(pl.Datetime("us", "UTC"))
    day = pickle.loads(pickle.dumps(fleet)).step()
    ports = day["counters"]["device", "port"].unique().with_columns(ts=midnight)
    stored(
        copy,
        optics=day["optics"]
        .with_columns(ts=midnight, serial=pl.lit("new"))
        .unique(["device", "port", "lane"]),
        counters=day["counters"],
        events=ports.head(50).with_columns(state=pl.lit("down")),
        actions=ports.with_columns(action=pl.lit("replace_module")),
    )
    again = score(load_history(copy, history.as_of), folder, SETTINGS)
    assert_same(again, score(history, folder, SETTINGS))
