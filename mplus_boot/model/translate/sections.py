"""A model's blocks, and the blocks that each section of MODEL applies to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.model.table import Block
from mplus_boot.model.translate.statements import Mention, ModelVariables, mentions_of
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.names import unknown
from mplus_boot.syntax.spec import ModelSpec


@dataclass
class ModelSection:
    """`MODEL girls:` or `%c#2%`: what differs from the overall model in some blocks."""

    blocks: frozenset[int]
    class_variable: str = ""  # of `MODEL c:`, whose sections span the other variable's classes
    mentions: list[Mention] = field(default_factory=list)


def blocks_of(
    modelled: ModelVariables, group_labels: Sequence[str], where: Where
) -> tuple[Block, ...]:
    """The groups, or every combination of classes with the last class variable running fastest."""
    if not modelled.classes:
        groups = (Block(label.lower(), group) for group, label in enumerate(group_labels))
        return tuple(groups) or (Block(""),)
    limits.require_at_most(prod(modelled.classes.values()), limits.CLASSES, "classes", where)
    blocks = []
    for classes in product(*(range(1, count + 1) for count in modelled.classes.values())):
        of = dict(zip(modelled.classes, classes, strict=True))
        label = ".".join(f"{name}#{k}" for name, k in of.items())
        blocks.append(
            Block(label, of[modelled.known_class] - 1 if modelled.known_class else None, classes)
        )
    return tuple(blocks)


def read_sections(
    spec: ModelSpec, modelled: ModelVariables, blocks: Sequence[Block]
) -> tuple[list[Mention], list[ModelSection]]:
    """The overall model's mentions, and the other sections from the widest to the narrowest."""
    owners = list(modelled.classes) or [block.label for block in blocks]
    for command in spec.find(CommandName.MODEL):
        if command.label and command.label not in owners:
            what = "class variable" if modelled.classes else "group"
            raise unknown(command.label, owners, command.where, what)
    overall: list[Mention] = []
    sections: dict[tuple[str, ...], ModelSection] = {}
    count = 0
    for label, statements in spec.model.statements.items():
        for statement in statements:
            mentions = mentions_of(statement, modelled)
            count += len(mentions)
            limits.require_at_most(count, limits.MODEL_PARAMETERS, "parameters", statement.where)
            name = _name(label, statement.section, modelled, statement.where)
            if name and name not in sections:
                sections[name] = _section(name, modelled, blocks, statement.where)
            (sections[name].mentions if name else overall).extend(mentions)
    return overall, sorted(sections.values(), key=lambda section: -len(section.blocks))


def _name(
    label: str, section: tuple[str, ...], modelled: ModelVariables, where: Where
) -> tuple[str, ...]:
    """A group's label, or classes such as `c#1`. The overall model has no name."""
    if not modelled.classes:
        if section:
            raise InputError(f"%{section[0]}% needs TYPE = MIXTURE and CLASSES.", where)
        return (label,) if label else ()
    if not label and section in ((), ("overall",)):
        return ()
    parts = sorted(".".join(section).replace(" ", "").split("."))
    if sorted(part.partition("#")[0] for part in parts) != sorted(
        [label] if label else modelled.classes
    ):
        example = ".".join(f"{name}#1" for name in ([label] if label else modelled.classes))
        raise InputError(f"expected this to stand under a heading such as %{example}%.", where)
    return tuple(parts)


def _section(
    name: tuple[str, ...], modelled: ModelVariables, blocks: Sequence[Block], where: Where
) -> ModelSection:
    covered = frozenset(
        position
        for position, block in enumerate(blocks)
        if name == (block.label,) or (modelled.classes and set(name) <= set(block.label.split(".")))
    )
    if not covered:
        raise InputError(f"CLASSES has no class {'.'.join(name)}.", where)
    return ModelSection(
        covered, name[0].partition("#")[0] if len(name) < len(modelled.classes) else ""
    )
