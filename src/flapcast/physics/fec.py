"""Forward error correction under random bit errors. Bursts only make things worse."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc, betaincinv, binom, ndtr, ndtri

Floats = NDArray[np.floating[Any]]

# Gray-coded PAM4 has three eyes for its two bits a symbol.
_PAM4_TAIL_SHARE = 0.75


@dataclass(frozen=True)
class Code:
    """A block code that corrects up to `correctable` of a codeword's `symbols`."""

    symbols: int
    correctable: int
    symbol_bits: int = 10
    interleave: int = 1
    """The codewords that make one retried unit, such as a flit."""

    @property
    def bits(self) -> int:
        return self.symbols * self.symbol_bits


RS544 = Code(544, 15)


def symbol_error_ratio(ber: ArrayLike, code: Code = RS544) -> Floats:
    return _p_at_least_one(ber, code.symbol_bits)


def codeword_error_ratio(ber: ArrayLike, code: Code = RS544) -> Floats:
    return np.asarray(bdtrc(code.correctable, code.symbols, symbol_error_ratio(ber, code)))


def retry_rate(ber: ArrayLike, code: Code = RS544) -> Floats:
    """The share of flits or blocks that are sent again, or lost where the link has no retry."""
    return _p_at_least_one(codeword_error_ratio(ber, code), code.interleave)


def ber_at_retry_rate(rate: ArrayLike, code: Code = RS544) -> Floats:
    codeword_ratio = _p_at_least_one(rate, 1 / code.interleave)
    symbol_ratio = betaincinv(code.correctable + 1, code.symbols - code.correctable, codeword_ratio)
    return _p_at_least_one(symbol_ratio, 1 / code.symbol_bits)


def expected_histogram(ber: ArrayLike, codewords: ArrayLike, code: Code = RS544) -> Floats:
    """Codewords with 0 to `correctable` symbol errors, along a new last axis."""
    errors = np.arange(code.correctable + 1)
    ratio = symbol_error_ratio(ber, code)[..., None]
    shares = binom(code.symbols, errors) * ratio**errors * (1 - ratio) ** (code.symbols - errors)
    return np.asarray(np.asarray(codewords)[..., None] * shares)


def expected_top_bin(ber: ArrayLike, codewords: ArrayLike, code: Code = RS544) -> NDArray[np.int64]:
    """The highest bin that random errors fill at least once. A longer tail shows bursts."""
    filled = expected_histogram(ber, codewords, code) >= 1
    return np.asarray((filled * np.arange(code.correctable + 1)).max(axis=-1))


def q_from_ber(ber: ArrayLike) -> Floats:
    """PAM4's Q factor: an eye's half opening in standard deviations of the noise."""
    return np.asarray(-ndtri(np.asarray(ber) / _PAM4_TAIL_SHARE))


def ber_from_q(q: ArrayLike) -> Floats:
    return np.asarray(_PAM4_TAIL_SHARE * ndtr(-np.asarray(q)))


def _p_at_least_one(chance: ArrayLike, tries: float) -> Floats:
    """1 − (1 − chance)^tries, exact for the tiniest chances too."""
    with np.errstate(divide="ignore"):
        return np.asarray(-np.expm1(tries * np.log1p(-np.asarray(chance, dtype=float))))
