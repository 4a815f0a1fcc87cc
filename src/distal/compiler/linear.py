"""Exact steps for linear equations with constant coefficients, dx = (A x + b) dt + G dW.

The coefficients of a step stay symbolic. They depend only on parameters and dt, so they are
hoisted out of the kernel and computed again whenever a parameter is written.
"""

from collections.abc import Callable, Collection, Mapping, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy
from sympy import Expr, Symbol

from distal.compiler.names import ordered
from distal.equations import DT, Place, split_linear
from distal.equations import functions as fn
from distal.units import Floats

Rates = Mapping[Symbol, Expr]
Matrix = dict[Symbol, dict[Symbol, Expr]]

_FLOW, _INTEGRAL, _NOISE = range(3)


def noises_in(expression: Expr) -> set[Symbol]:
    return {s for s in expression.free_symbols if Place.of(s).name.startswith("#noise")}


def normal_for(noise: Symbol, number: int = 0) -> Symbol:
    group, name, _ = Place.of(noise)
    return Place(group, f"#normal:{name}:{number}").symbol


def closure(links: Mapping[Any, Collection[Any]], start: Any) -> list[Any]:
    """`start` and everything that can be reached from it."""
    found = [start]
    for node in found:
        found += [other for other in links.get(node, ()) if other not in found]
    return found


@dataclass(frozen=True)
class LinearSystem:
    coupling: Matrix
    inputs: dict[Symbol, Expr]
    noise: Matrix

    @staticmethod
    def within(
        rates: Rates, is_constant: Callable[[Expr], bool], clipped: Set[Symbol] = frozenset()
    ) -> "LinearSystem":
        """The largest linear part that needs nothing from the other equations.

        An equation that reads a `clipped` variable other than its own is not linear.
        """
        parts = {}
        for variable, rate in rates.items():
            found = split_linear(rate, rates.keys() | noises_in(rate))
            constant = found and all(map(is_constant, found[0].values()))
            if found and constant and not (found[0].keys() - {variable}) & clipped:
                parts[variable] = found
        while True:
            others = [variable for variable in rates if variable not in parts]
            # A noise shared with another equation has to be the same number in both.
            barred = set(others).union(*(noises_in(rates[variable]) for variable in others))
            dropped = [variable for variable, (terms, _) in parts.items() if terms.keys() & barred]
            if not dropped:
                break
            del parts[dropped[0]]
        return LinearSystem(
            {v: {s: c for s, c in terms.items() if s in rates} for v, (terms, _) in parts.items()},
            {v: rest for v, (_, rest) in parts.items()},
            {v: {s: c for s, c in ts.items() if s not in rates} for v, (ts, _) in parts.items()},
        )

    def reach(self, variable: Symbol) -> list[Symbol]:
        """The variable and all that it depends on."""
        return closure(self.coupling, variable)

    def own_rate(self, variable: Symbol) -> Expr:
        return self.coupling[variable].get(variable, sympy.S.Zero)

    def flow(self, row: Symbol, column: Symbol) -> Expr:
        """An entry of exp(A dt)."""
        return self._entry(_FLOW, row, column)

    def drift(self, variable: Symbol, inputs: Rates) -> Expr:
        """What `inputs`, constant through the step, add to the variable."""
        reach = self.reach(variable)
        return sympy.Add(*(DT * self._entry(_INTEGRAL, variable, s) * inputs[s] for s in reach))

    def step(self, variable: Symbol, inputs: Rates) -> Expr:
        carried = sympy.Add(*(self.flow(variable, s) * s for s in self.reach(variable)))
        return carried + self.drift(variable, inputs) + self._kick(variable)

    def _entry(self, kind: int, row: Symbol, column: Symbol) -> Expr:
        between = [s for s in self.reach(row) if column in self.reach(s)]
        if len(between) > 1:
            return _matrix_entry(kind, len(between), 0, between.index(column), *self._flat(between))
        exponent = self.own_rate(row) * DT
        return sympy.S.One if exponent == 0 else (fn.exp, fn.exprel)[kind](exponent)

    def _flat(self, members: list[Symbol]) -> list[Expr]:
        return [self.coupling[a].get(b, 0) * DT for a in members for b in members]

    def _kick(self, variable: Symbol) -> Expr:
        """The noise gathered over a step, with the exact covariance between variables."""
        total = sympy.S.Zero
        for noise in ordered({n for s in self.reach(variable) for n in self.noise[s]}):
            members = [v for v in self.noise if any(noise in self.noise[s] for s in self.reach(v))]
            gains = [self.noise[member].get(noise, 0) for member in members]
            if len(members) == 1:
                exponent = 2 * self.own_rate(variable) * DT
                total += gains[0] * fn.sqrt(DT * fn.exprel(exponent)) * normal_for(noise)
                continue
            row, entries = members.index(variable), self._flat(members) + gains
            for column in range(row + 1):
                weight = _matrix_entry(_NOISE, len(members), row, column, *entries)
                total += fn.sqrt(DT) * weight * normal_for(noise, column)
        return total


def _entry_values(kind: float, size: float, row: float, column: float, *entries: Any) -> Floats:
    stacked = np.stack(np.broadcast_arrays(*entries), axis=-1)
    cases, case_of = np.unique(stacked.reshape(-1, len(entries)), axis=0, return_inverse=True)
    matrices = _matrices(int(kind), int(size), cases.tobytes(), len(cases))
    return np.reshape(matrices[case_of.ravel(), int(row), int(column)], stacked.shape[:-1])


_matrix_entry = fn.define("matrix_entry", _entry_values)


@lru_cache(maxsize=8)
def _matrices(kind: int, size: int, packed: bytes, count: int) -> Floats:
    cases = np.frombuffer(packed).reshape(count, -1)
    # A case that is not finite is reported by the caller, and must not spoil the others.
    valid = np.asarray(np.isfinite(cases).all(axis=1))
    cases = np.where(valid[:, None], cases, 0)
    exponent = cases[:, : size * size].reshape(count, size, size)
    if kind == _NOISE:
        matrices = _noise_factor(exponent, cases[:, size * size :])
    else:
        matrices = _flow_and_integral(exponent)[kind]
    return np.where(valid[:, None, None], matrices, np.nan)


def _flow_and_integral(exponent: Floats) -> tuple[Floats, Floats]:
    """exp(M) and the mean of exp(M s) over s in [0, 1]. Equal eigenvalues need no care."""
    from scipy.linalg import expm

    count, size, _ = exponent.shape
    augmented = np.zeros((count, 2 * size, 2 * size))
    augmented[:, :size, :size], augmented[:, :size, size:] = exponent, np.eye(size)
    result = np.asarray(expm(augmented), dtype=np.float64)
    return result[:, :size, :size], result[:, :size, size:]


def _noise_factor(exponent: Floats, gains: Floats) -> Floats:
    """A Cholesky factor of the covariance of one step, divided by dt."""
    count, size = gains.shape
    # The Kronecker form only decays, where Van Loan's overflows for stiff equations.
    identity = np.eye(size)[None]
    lifted = np.kron(exponent, identity) + np.kron(identity, exponent)
    outer = (gains[:, :, None] * gains[:, None, :]).reshape(count, 1, -1)
    covariance = (_flow_and_integral(lifted)[1] * outer).sum(axis=2).reshape(count, size, size)
    # LAPACK refuses the singular covariances that a zero noise level gives.
    factor: Floats = np.zeros_like(covariance)
    for k in range(size):
        column = covariance[:, k:, k] - (factor[:, k:, :k] * factor[:, k : k + 1, :k]).sum(axis=2)
        usable = column[:, 0] > 1e-14 * covariance[:, k, k]
        factor[usable, k:, k] = column[usable] / np.sqrt(column[usable, :1])
    return factor
