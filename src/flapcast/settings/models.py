"""Settings of the models, and of the link profiles that they use."""

from pydantic import Field

from flapcast.settings.section import Section


class LaserSettings(Section):
    """The laser aging model."""

    end_of_life_pct: float = Field(20, gt=0)
    """The bias rise, at equal temperature, that counts as end of life."""


class ModelSettings(Section):
    """The risk model."""

    retrain_days: int = Field(7, ge=1)
    """Days between trainings."""
    watch_p: float = Field(0.05, gt=0, le=1)
    """The 7-day risk from which a link's status is watch."""
    watch_ratio: float = Field(5, ge=0)
    """Raises `watch_p`, at most twofold, to this multiple of the median risk, from 100 links."""
    at_risk_p: float = Field(0.3, gt=0, le=1)
    """The 7-day risk from which a link's status is at_risk."""


class ProfileSettings(Section):
    """A link profile of your own, or changes to a built-in one."""

    based_on: str | None = Field(None, examples=["rs544"])
    """The built-in profile that fills in what is left out. By default its namesake, else rs544."""
    description: str | None = Field(None, examples=["Linear pluggables in hall 2"])
    """What the profile is for."""
    aliases: tuple[str, ...] = Field((), examples=[["LPO"]])
    """Other names that your data gives it. Case and punctuation do not count."""
    ber_limit: float | None = Field(None, gt=0, lt=0.5, examples=[1e-5])
    """The pre-FEC BER that the link can bear."""
    symbols: int | None = Field(None, ge=2, le=1_000_000, examples=[544])
    """Symbols in a codeword."""
    correctable: int | None = Field(None, ge=0, examples=[15])
    """Symbol errors that the code corrects in a codeword."""
    symbol_bits: int | None = Field(None, ge=1, le=64, examples=[10])
    """Bits in a symbol."""
    interleave: int | None = Field(None, ge=1, le=1024, examples=[1])
    """Codewords in one retried flit or block."""
    line_rate_gbps: float | None = Field(None, gt=0, examples=[425])
    """Bits on the wire, FEC included."""
    retries: bool | None = Field(None, examples=[False])
    """Whether the link sends again what FEC could not correct."""
    rx_low_dbm: float | None = Field(None, ge=-40, le=20, examples=[-5.9])
    """The least received power that its optics are specified for."""
    tx_low_dbm: float | None = Field(None, ge=-40, le=20, examples=[-2.9])
    """The least transmitted power that its optics are specified for."""
    temperature_high_c: float | None = Field(None, ge=0, le=150, examples=[70])
    """The highest temperature that its modules are specified for."""
