"""Trained models on disk: `<version>/card.json`, and `model.skops` if it was promoted."""

import hashlib
import shutil
from datetime import date, timedelta
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from flapcast.models.risk.prior import Prior
from flapcast.storage.atomic import replacing

if TYPE_CHECKING:
    from flapcast.models.risk.estimator import RiskClassifier

FORMAT = 7
"""Raised whenever a feature or a hazard changes its meaning, so that older models are retrained."""

_Z_95 = 1.645
_CARD, _MODEL = "card.json", "model.skops"
_VERSIONS = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]-*"
_PARTS = ("weights", "features", "edges", "trees", "calibration")
_TRUSTED = ["sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"]


class Model(NamedTuple):
    classifier: "Prior | RiskClassifier"
    version: str = "prior"
    as_of: date = date.min
    """It has seen the days before this one."""
    harmless: tuple[str, ...] = ()
    """The symptoms that put no link of this fleet on watch."""

    @property
    def basis(self) -> str:
        return "prior" if isinstance(self.classifier, Prior) else "trained"


PRIOR = Model(Prior())


class UnusableModelError(Exception):
    """A model's files are damaged, or were written for other code."""


class _Stored(BaseModel):
    """An alias is the key that released cards use, and must stay."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class Metrics(_Stored):
    log_loss: float
    average_precision: float
    predicted_failures: float


class Holdout(_Stored):
    """Candidates that each learned only from earlier days, pooled, against the prior."""

    first_cutoff: date
    last_cutoff: date
    failures: float
    champion: str = Field(alias="rival")
    champion_metrics: Metrics = Field(alias="rival_figures")
    metrics: Metrics = Field(alias="figures")
    log_loss_error: float = 0
    """The standard error, over links, of the difference between the two log losses."""

    @property
    def lost(self) -> bool:
        """By more than luck. Log loss rewards both a good ranking and true probabilities."""
        return self.metrics.log_loss - self.champion_metrics.log_loss > _Z_95 * self.log_loss_error


class Card(_Stored):
    version: str
    as_of: date
    promoted: bool
    first_cutoff: date
    last_cutoff: date
    links: int
    examples: int
    failures: int
    holdout: Holdout | None = Field(alias="trial")
    """Null where the history was too short to hold any days out."""
    what_matters: dict[str, float] = {}
    harmless_symptoms: list[str] = []
    features: list[str] = []
    hazard_weights: dict[str, float] = {}
    libraries: dict[str, str]
    format: int = FORMAT
    model_sha256: str | None = None


def libraries() -> dict[str, str]:
    names = ("flapcast", "scikit-learn", "skops", "numpy", "scipy", "polars")
    return {name: metadata.version(name) for name in names}


def newest_version(folder: Path, as_of: date) -> Path | None:
    """The last one trained as of that day or earlier. Versions' names sort by day."""
    versions = (path for path in folder.glob(_VERSIONS) if path.is_dir())
    return max((path for path in versions if path.name < str(as_of + timedelta(1))), default=None)


def read_card(path: Path) -> Card:
    try:
        return Card.model_validate_json((path / _CARD).read_bytes())
    except (OSError, ValueError) as error:
        raise UnusableModelError(f"its {_CARD} is missing or damaged") from error


def load(path: Path) -> Model:
    card = read_card(path)
    written_by = card.libraries.get("scikit-learn")
    if card.format != FORMAT or written_by != metadata.version("scikit-learn"):
        raise UnusableModelError("another release of Flapcast or scikit-learn wrote it")
    content = (path / _MODEL).read_bytes() if (path / _MODEL).is_file() else b""
    if hashlib.sha256(content).hexdigest() != card.model_sha256:
        raise UnusableModelError(f"its {_MODEL} is missing, or not the file that its card names")
    return Model(_classifier(content), card.version, card.as_of, tuple(card.harmless_symptoms))


def save(folder: Path, card: Card, classifier: "RiskClassifier | None") -> None:
    """The version appears whole, and replaces any other of its day."""
    import skops.io

    draft = folder / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    if classifier:
        parts = {name: getattr(classifier, f"{name}_") for name in _PARTS}
        content = skops.io.dumps(parts | {"ramps": list(map(tuple, classifier.ramps_))})
        card = card.model_copy(update={"model_sha256": hashlib.sha256(content).hexdigest()})
        with replacing(draft / _MODEL) as file:
            file.write_bytes(content)
    with replacing(draft / _CARD) as file:
        file.write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    for replaced in folder.glob(f"{card.as_of}-*"):
        shutil.rmtree(folder / ".replaced", ignore_errors=True)
        replaced.rename(folder / ".replaced")
    draft.rename(folder / card.version)
    shutil.rmtree(folder / ".replaced", ignore_errors=True)


@lru_cache(maxsize=1)
def _classifier(content: bytes) -> "RiskClassifier":
    """Only the fitted attributes are stored, so that no file depends on where our class lives."""
    import skops.io

    from flapcast.models.risk.estimator import RiskClassifier
    from flapcast.models.risk.fitting import Ramp

    try:
        parts = skops.io.loads(content, trusted=_TRUSTED)
    except TypeError as error:
        raise UnusableModelError(f"its {_MODEL} holds more than trees") from error
    classifier = RiskClassifier()
    for name in _PARTS:
        setattr(classifier, f"{name}_", parts[name])
    classifier.ramps_ = [Ramp(*ramp) for ramp in parts["ramps"]]
    return classifier
