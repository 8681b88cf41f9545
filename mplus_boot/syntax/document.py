"""An Mplus input as commands and options, each knowing its lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.expressions import expand_do
from mplus_boot.syntax.keywords import OPTIONS, CommandName, OptionName, resolve

LINE_WIDTH = 90

_ONE_WORD = [name for name in CommandName if " " not in name]
_HEADER = re.compile(r"\s*+([A-Za-z]{4,}+)(?:\s++([\w.#-]++))?\s*+:")
_OPTION = re.compile(
    r"(K-1\w*+|\w++)\s*+(?:\(\s*+([^()]*+)\)\s*+(?==|IS\b|ARE\b))?(?:=|IS\b|ARE\b)?", re.IGNORECASE
)
_STATEMENT = re.compile(r'(?=[^\s;])(?:"[^"]*+"|[^;"]++|")++')  # a `;` in quotes does not end it
_COMMENT = re.compile(r"!\*.*?(?:\*!|\Z)|![^\n]*+", re.DOTALL)


class Line(NamedTuple):
    """A physical line without its comments."""

    number: int
    text: str


@dataclass(frozen=True)
class Option:
    """A statement such as `USEV ARE y1-y4;`."""

    key: OptionName | None  # None if we do not know the option
    name: str  # in full and in upper case; as written if we do not know it
    qualifier: str  # the `male` of `FILE (male) = m.dat`
    value: str  # keeps its line ends
    text: str  # the whole statement as written, without its `;`
    where: Where

    @property
    def words(self) -> list[str]:
        """The value as upper-case words."""
        return re.findall(r"[^\s,()]+", self.value.upper())


@dataclass(frozen=True)
class Command:
    """A header and the lines up to the next one."""

    name: CommandName
    label: str  # the `girls` of `MODEL girls:`, in lower case
    lines: tuple[Line, ...]  # the first is what follows the colon
    where: Where

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """The statements of a command that consists of options."""
        return tuple(self._option(number, text) for number, text in self.statements())

    def statements(self) -> Iterator[Line]:
        """Each statement with its first line's number, its line ends kept and its `;` dropped."""
        for number, match in numbered_matches(_STATEMENT, self.text, self.lines[0].number):
            yield Line(number, match[0].rstrip())

    def _option(self, number: int, text: str) -> Option:
        where = Where(self.where.file, number)
        match = _OPTION.match(text)
        if match is None:
            raise InputError(f"expected an option of {self.name}, but found `{text[:30]}`.", where)
        known = OPTIONS.get(self.name, {})
        name = resolve(match[1], known) or match[1].upper()
        qualifier, value = (match[2] or "").strip().lower(), text[match.end() :].strip()
        return Option(known.get(name), name, qualifier, value, text, where)


@dataclass(frozen=True)
class Document:
    """A whole input. `file` is what messages call it."""

    file: str
    text: str
    commands: tuple[Command, ...]

    def find(self, *names: CommandName) -> list[Command]:
        """Every command with one of these names. MODEL includes those for one group."""
        return [command for command in self.commands if command.name in names]

    def code(self, name: CommandName) -> str:
        """A command's text without its header and comments."""
        return "\n".join(command.text for command in self.find(name))

    def statements(self, name: CommandName) -> list[str]:
        """A command's statements as written."""
        return [each.text for command in self.find(name) for each in command.statements()]

    def expanded(self, name: CommandName) -> Iterator[tuple[str, Where]]:
        """A command's statements in lower case, with DO loops written out."""
        for command in self.find(name):
            for line, statement in command.statements():
                where = Where(self.file, line)
                yield from ((text, where) for text in expand_do(statement.lower(), where))

    def options_of(self, *names: CommandName) -> list[Option]:
        """All the options that these commands give, also those that we do not know."""
        return [option for name in names for each in self.find(name) for option in each.options]

    def options(self, key: OptionName) -> list[Option]:
        """Every mention of an option."""
        command = CommandName(type(key).__name__)
        return [option for option in self.options_of(command) if option.key is key]

    def option(self, key: OptionName) -> Option | None:
        """The last mention of an option."""
        return next(reversed(self.options(key)), None)

    def where(self, *keys: OptionName) -> Where:
        """The place of the first of these options that the input gives, or else just the file."""
        return next((each.where for each in map(self.option, keys) if each), Where(self.file))

    @property
    def transformations(self) -> list[Command]:
        """The commands that make new variables from the data, such as DATA TWOPART."""
        return [command for command in self.commands if command.name.startswith("DATA ")]

    @property
    def title(self) -> str:
        return " ".join(self.code(CommandName.TITLE).split())


def numbered_matches(
    pattern: re.Pattern[str], text: str, line: int
) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match with the line on which it starts, in a text that starts on `line`."""
    position = 0
    for match in pattern.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield line, match


def split_commands(text: str, file: str) -> tuple[Command, ...]:
    """Split an input into its commands, as Mplus does."""
    opened: list[tuple[CommandName, str, list[Line]]] = []
    for line, width in _without_comments(text):
        header = _HEADER.match(line.text)
        if header and (word := resolve(header[1], _ONE_WORD)):
            name, label = _name_and_label(word, header, Where(file, line.number))
            opened.append((name, label, [Line(line.number, line.text[header.end() :])]))
        elif opened:
            opened[-1][2].append(line)
        elif line.text.strip():
            message = "expected an Mplus command such as TITLE: or DATA: here."
            raise InputError(message, Where(file, line.number))
        # We rewrite the DATA command, and the others here leave the likelihood alone.
        if width > LINE_WIDTH and opened[-1][0] not in ("TITLE", "DATA", "PLOT", "SAVEDATA"):
            message = f"Mplus reads only {LINE_WIDTH} columns; break this line in two."
            raise InputError(message, Where(file, line.number))
    if not opened:
        raise InputError("this file holds no Mplus commands.", Where(file))
    return tuple(
        Command(name, label, tuple(lines), Where(file, lines[0].number))
        for name, label, lines in opened
    )


def _name_and_label(name: str, header: re.Match[str], where: Where) -> tuple[CommandName, str]:
    if header[2] is None:
        return CommandName(name), ""
    if header[1].upper() != name:
        raise InputError(f"Mplus skips this command unless {name} is written in full.", where)
    word, _, suffix = header[2].partition("-")
    seconds = [each.split()[1] for each in CommandName if each.startswith(f"{name} ")]
    if second := resolve(word, seconds):
        return CommandName(f"{name} {second}"), suffix.lower()
    return CommandName(name), header[2].lower()


def _without_comments(text: str) -> Iterator[tuple[Line, int]]:
    """Each line's code, and the column at which that code ends."""
    text = text.replace("\x1a", "")
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n") or " ", text)
    in_place = _COMMENT.sub(lambda comment: re.sub(".", " ", comment[0]), text)
    lines = zip(code.split("\n"), in_place.split("\n"), strict=True)
    for number, (line, at_its_columns) in enumerate(lines, start=1):
        yield Line(number, line.rstrip()), len(at_its_columns.rstrip())
