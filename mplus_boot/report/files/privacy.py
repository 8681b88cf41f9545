"""A report gets passed around, so it must not show the folders of its author's computer."""

import re

_ROOT = r"(?<![\w./\\)\]])(?:[A-Za-z]:[\\/]|\\\\|~?/(?=\w))"
# A folder's name may hold spaces, but `a.dat in ` is a file's name and the sentence going on.
_FOLDER = r"(?:(?!\.\w{2,4}[ ,;)])[^\\/\n:;\"`]){1,255}+(?<! )[\\/]"
_FOLDERS = re.compile(f"{_ROOT}(?:{_FOLDER})*+")


def without_folders(text: str) -> str:
    """A sentence with each absolute path cut down to its file's name."""
    return _FOLDERS.sub("", text)


def file_name(path: str) -> str:
    """The last part of a path from any operating system."""
    return re.split(r"[\\/]", path)[-1]
