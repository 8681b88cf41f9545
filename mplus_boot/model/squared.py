"""NEW parameters that can change sign without changing the model, alone or together.

    v = a**2 + c**2                    a, and c
    v = (a + b*x)**2                   a with b
    v1 = a11**2;  w = a11*a21          a11 with a21

The *parity* of an expression is the set of NEW parameters in which it is odd, held as the bits of
an integer. A product adds parities modulo 2, the terms of a sum must agree, and every row of the
table must be even. These are linear equations modulo 2, and their solutions are the sets that can
change sign. Each set has a *root*: what is squared, such as a + b*x or a11. Its sign is reported.

Reference: Neale & Cardon (1992), Methodology for Genetic Studies of Twins and Families, for these
models.
"""

from collections.abc import Mapping
from functools import reduce
from operator import xor
from typing import NamedTuple

import numpy as np

from mplus_boot.model.mapping import ParameterMap, binding_part
from mplus_boot.model.table import slot_name
from mplus_boot.syntax.expressions import Call, Chain, Expression, Name, Number, evaluate

_ODD, _EVEN = ("-", "SIN", "TAN", "ASIN", "ATAN"), ("ABS", "COS")


class SquaredSet(NamedTuple):
    names: list[str]
    places: list[int]  # in theta
    root: Expression

    @property
    def note(self) -> str:
        """For a fit that has it at 0."""
        return f"the estimation ended on the bound {' = '.join(self.names)} = 0"


class SquaredParameters:
    """One model's. A set's change of sign leaves the roots of the sets before it as they are."""

    def __init__(self, mapping: ParameterMap) -> None:
        self._mapping, table = mapping, mapping.table
        given, binding = table.constraints, binding_part(table)
        label = {slot: name for name, slot in given.slots}
        starts = dict(given.unknowns) | {label[slot]: start for slot, start in given.coefficients}
        names = [name for name in given.new if name in starts and name in mapping.position]
        self._starts = {mapping.position[name]: starts[name] for name in names}
        found = _Parities({name: 1 << at for at, name in enumerate(names)})
        for name, definition in binding.definitions:
            found.known[name] = found.of(definition)
        found.known |= {slot_name(slot): found.known.get(name, 0) for slot, name in label.items()}
        in_rows = {row.free for row in table.rows}
        unchanged = [Name(name) for slot, name in label.items() if slot in in_rows]
        for each in dict.fromkeys([*unchanged, *(row.data for row in table.rows if row.data)]):
            found.even.append(found.of(each))
        found.even += [*map(found.of, (*given.equalities, *given.inequalities))]

        changes = [1 << at for at in range(len(names))]
        for parity in found.even:
            _take(changes, parity)
        self.sets: list[SquaredSet] = []
        for parity, root in sorted(found.roots, key=lambda each: each[0] & -each[0]):
            if change := _take(changes, parity):
                own = [name for at, name in enumerate(names) if change >> at & 1]
                root = root if len(own) > 1 else Name(own[0])
                self.sets.append(SquaredSet(own, [mapping.position[name] for name in own], root))

    def oriented(
        self,
        theta: np.ndarray,
        data: Mapping[str, np.ndarray] = {},
        original: np.ndarray | None = None,
    ) -> np.ndarray:
        """One theta, in which each root has the sign that it has at the starting values.

        A root that differs between the cases of `data` counts by its mean. But it may cross 0, so
        in a sample it follows its own values in the `original` fit.
        """
        if not self.sets:
            return theta
        theta, start = theta.copy(), theta.copy()
        start[list(self._starts)] = list(self._starts.values())
        for _, places, root in self.sets:
            values = self._values(root, theta, data)
            if original is not None and values.ndim:
                wanted = self._values(root, original, data)
            else:
                wanted = np.asarray(np.mean(self._values(root, start, data)) or 1)
            if np.mean(values * wanted) < 0:
                theta[places] *= -1
        return theta

    def _values(
        self, root: Expression, theta: np.ndarray, data: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        slots = {slot_name(at): value for at, value in enumerate(self._mapping.slots(theta))}
        return np.asarray(evaluate(root, {**self._mapping.named(theta), **slots, **data}))


class _Parities:
    """Works out parities.

    Attributes:
        known: Those of names. Any other name is even.
        even: Those that a change of sign must leave even, for the expressions to have a parity.
        roots: What was squared, or multiplied by something else that is odd, with its parity.
    """

    def __init__(self, known: dict[str, int]) -> None:
        self.known = known
        self.even: list[int] = []
        self.roots: list[tuple[int, Expression]] = []

    def of(self, expression: Expression) -> int:
        match expression:
            case Name(name):
                return self.known.get(name, 0)
            case Call(function, argument) if function in _ODD:
                return self.of(argument)
            case Call(function, argument) if function in _EVEN:
                self.roots.append((self.of(argument), argument))
            case Call(_, argument):
                self.even.append(self.of(argument))
            case Chain(base, (("**", Number(power) | Call("-", Number(power))),)) if not power % 1:
                if power % 2:
                    return self.of(base)
                self.roots.append((self.of(base), base))
            case Chain(first, rest):
                return self._of_chain({sign for sign, _ in rest}, [first, *(e for _, e in rest)])
        return 0

    def _of_chain(self, operators: set[str], operands: list[Expression]) -> int:
        parities = [self.of(each) for each in operands]
        if operators <= {"+", "-"}:
            self.even += [parities[0] ^ each for each in parities]
            return parities[0]
        if not operators <= {"*", "/"}:
            self.even += parities
            return 0
        if sum(map(bool, parities)) > 1:
            self.roots += zip(parities, operands, strict=True)
        return reduce(xor, parities)


def _take(changes: list[int], parity: int) -> int:
    """Remove one of the changes of sign that reverse this parity, and make the others keep it."""
    reversing = [at for at, change in enumerate(changes) if (change & parity).bit_count() % 2]
    for at in reversing[1:]:
        changes[at] ^= changes[reversing[0]]
    return changes.pop(reversing[0]) if reversing else 0
