"""Fourier transforms of real rows that stay quick at any length, since recordings have any."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import fft

Transform = Callable[[Any], Any]

# SciPy is quicker on series that fit in the processor's cache, or have only small prime factors.
_LONG, _SMALL_FACTOR = 10_000, 500
_LINES = 64


def transforms(length: int) -> tuple[Transform, Transform]:
    """`rfft` and `irfft` for arrays shaped (row, length) and (row, length // 2 + 1)."""
    # A length with only small factors divides a high power of the product of them all.
    if length < _LONG or pow(math.factorial(_SMALL_FACTOR), 64, length) == 0:
        return fft.rfft, partial(fft.irfft, n=length)
    chirp = _Chirp(length)
    return chirp.forward, chirp.inverse


class _Chirp:
    """Bluestein's transform: a convolution with a chirp, which can be padded to a quick length.

    SciPy does the same, but as one long transform and for the whole spectrum. Half of it needs less
    padding, and folding the convolution into lines keeps each part in the cache.
    """

    def __init__(self, length: int) -> None:
        self._half = length // 2 + 1
        width = fft.next_fast_len(-(-(length + self._half) // _LINES))
        size = _LINES * width
        # Whole turns are dropped in integers, where that is exact.
        self._chirp = np.exp(-1j * np.pi / length * (np.arange(length) ** 2 % (2 * length)))
        self._twiddles = np.exp(-2j * np.pi / size * np.outer(range(_LINES), np.arange(width)))
        self._untwiddles = self._twiddles.conj()
        kernel = np.zeros((1, size), complex)
        kernel[0, : self._half] = self._chirp[: self._half].conj()
        kernel[0, 1 - length :] = self._chirp[:0:-1].conj()
        self._kernel = self._folded_spectra(kernel)
        self._reversed_kernel = self._folded_spectra(np.roll(kernel[:, ::-1], 1))
        # Each frequency stands for its mirror image too, but for 0 and Nyquist's.
        self._weights = np.where(2 * np.arange(self._half) % length, 2, 1) / length

    def forward(self, rows: Any) -> Any:
        return self._convolved(rows, self._kernel, self._half)

    def inverse(self, spectra: Any) -> Any:
        weighted = spectra.conj() * self._weights
        return self._convolved(weighted, self._reversed_kernel, len(self._chirp)).real

    def _convolved(self, rows: Any, kernel: Any, count: int) -> Any:
        given, padded = rows.shape[1], np.zeros((len(rows), kernel.size), complex)
        np.multiply(rows, self._chirp[:given], out=padded[:, :given])
        folded = self._folded_spectra(padded, overwrite=True)
        folded *= kernel
        folded = fft.ifft(folded, axis=2, overwrite_x=True)
        folded *= self._untwiddles
        result = fft.ifft(folded, axis=1, overwrite_x=True).reshape(padded.shape)[:, :count]
        result *= self._chirp[:count]
        return result

    def _folded_spectra(self, rows: Any, overwrite: bool = False) -> Any:
        """The frequencies come transposed, which does not matter to a product."""
        folded = fft.fft(rows.reshape(len(rows), _LINES, -1), axis=1, overwrite_x=overwrite)
        folded *= self._twiddles
        return fft.fft(folded, axis=2, overwrite_x=True)
