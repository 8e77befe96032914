"""The base of every section of flapcast.toml."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A field's docstring is its comment in `flapcast init` and in the settings reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
