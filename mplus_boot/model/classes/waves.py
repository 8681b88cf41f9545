"""The class variables that a reader would call the waves of a transition model.

This reads only the input, so it serves models that only Mplus can fit.
"""

from collections import defaultdict
from itertools import compress, product

from mplus_boot.syntax.model import split_name
from mplus_boot.syntax.spec import ModelSpec


def wave_variables(spec: ModelSpec) -> tuple[str, ...]:
    """The last ones in CLASSES, each with indicators and regressed on the one before; or none.

    Movers and stayers are no wave, since that variable has no indicators of its own. Nor are two
    variables whose indicators are of other kinds, such as profiles and growth classes.
    """
    classes = spec.variables.classes
    latent = [*compress(classes, spec.variables.are_latent)]
    if len(latent) < 2:
        return ()
    regressed, kinds = set(), defaultdict(set)
    for label, statements in spec.model.statements.items():
        for each in statements:
            left, right = (
                [split_name(t.name)[0] for t in side] for side in (each.left, each.right)
            )
            regressed |= {(a, b) for a in left if a in classes for b in right}
            for variable, name in product(label.split("."), set(left) - classes.keys()):
                kinds[variable].add(spec.variables.types.get(name, name in spec.model.latent))
    waves: list[str] = []
    for name in reversed(latent):
        if name not in kinds or (waves and (waves[0], name) not in regressed):
            break
        if waves and kinds[name].isdisjoint(kinds[waves[0]]):
            return ()
        waves.insert(0, name)
    return tuple(waves) if len(waves) > 1 else ()
