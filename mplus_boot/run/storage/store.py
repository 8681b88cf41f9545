"""Where finished fits are kept. Any number of processes on any number of computers may share it.

Each process fills volumes of its own. To save, it writes its whole current volume as a new file,
`<volume>-<size>.fits`, and then deletes its last. So no file ever changes, saving often costs no
more files, and a frame keeps its position.
"""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, TypeVar

from mplus_boot.errors import MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.storage import encoding
from mplus_boot.run.storage.disk import unique_name, write_whole
from mplus_boot.run.storage.encoding import FrameLabel, Head

VOLUME_BYTES = 2_000_000

_FILE_NAME = re.compile(r"([0-9a-f]{22})-([0-9]+)\.fits")
_FRAMES_IN_MEMORY = 32

T = TypeVar("T")


@dataclass(frozen=True, eq=False, slots=True)
class _Frame:
    volume: str
    position: int
    label: FrameLabel


@dataclass(slots=True)
class Usage:
    """The count, time and size in bytes of a fit set's stored fits."""

    fits: int = 0
    seconds: float = 0.0
    size: int = 0


class Store:
    """Fits by their set's key and sample number. Only their positions are held in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index: defaultdict[str, dict[int, _Frame]] = defaultdict(dict)
        self._usage: defaultdict[str, Usage] = defaultdict(Usage)
        self._files: dict[str, Path] = {}
        self._indexed: dict[str, int] = {}  # for each volume, how many bytes
        self._volume = unique_name()
        self._content = io.BytesIO()
        self._saved = 0
        self._heads = lru_cache(_FRAMES_IN_MEMORY)(lambda f: self._read(f, encoding.read_heads))

    def refresh(self) -> None:
        """Index what other processes have saved."""
        for volume, (path, size) in self._listing().items():
            if size > self._indexed.get(volume, 0):
                # If it was replaced this instant, the next refresh gets its successor.
                with suppress(OSError), path.open("rb") as file:
                    self._index_frames(volume, file, path.stat().st_size)
                    self._files[volume] = path

    def add(self, frame: bytes) -> None:
        """Keep a frame. It can be read at once, but is safe only after `save`."""
        self._content.seek(0, io.SEEK_END)
        self._content.write(frame)
        self._index_frames(self._volume, self._content, self._content.tell())
        if self._indexed[self._volume] - self._saved > VOLUME_BYTES:
            with suppress(MachineError):  # the next `save` reports it
                self.save()

    def save(self) -> None:
        """Put every added frame on disk. After a MachineError it can be tried again."""
        content = self._content.getvalue()
        if len(content) == self._saved:
            return
        path = self._folder / f"{self._volume}-{len(content)}.fits"
        write_whole(path, content)
        last = self._files.get(self._volume)
        self._files[self._volume], self._saved = path, len(content)
        if last not in (None, path):
            with suppress(OSError):  # Windows deletes no file that another process is reading
                last.unlink()
        if len(content) >= VOLUME_BYTES:
            self._volume, self._content, self._saved = unique_name(), io.BytesIO(), 0

    def samples(self, key: str) -> Collection[int]:
        """The sample numbers of a set's stored fits."""
        return self._index[key]

    def usage(self, key: str) -> Usage:
        return self._usage[key]

    def is_last(self, key: str, number: int, run: str) -> bool:
        """Whether that run made this fit and would not escalate it, whatever the other fits."""
        label = self._index[key][number].label
        return label.run == run and number not in label.open

    def head(self, key: str, number: int) -> Head:
        """A fit's fields by name, without estimates and state."""
        frame = self._index[key][number]
        return self._heads(frame)[frame.label.samples.index(number)]

    def fits(self, key: str, numbers: Iterable[int]) -> Iterator[FitResult]:
        """Whole fits, in the order asked for."""
        whole = lru_cache(1)(lambda frame: self._read(frame, encoding.read_fits))
        for number in numbers:
            frame = self._index[key][number]
            yield whole(frame)[frame.label.samples.index(number)]

    def _listing(self) -> dict[str, tuple[Path, int]]:
        """Each volume's largest file, and the size that it was written with."""
        matches = (_FILE_NAME.fullmatch(path.name) for path in self._folder.glob("*.fits"))
        files = sorted((match[1], int(match[2]), match[0]) for match in matches if match)
        return {volume: (self._folder / name, size) for volume, size, name in files}

    def _index_frames(self, volume: str, file: IO[bytes], size: int) -> None:
        file.seek(self._indexed.get(volume, 0))
        for position, label in encoding.scan(file, size):
            frame = _Frame(volume, position, label)
            stored = self._index[label.key]
            for number in label.samples:
                # Two computers may differ in a fit's last digits. All readers take the same one.
                if number not in stored or volume < stored[number].volume:
                    stored[number] = frame
            usage = self._usage[label.key]
            usage.fits += len(label.samples)
            usage.seconds += label.seconds
            usage.size += file.tell() - position
            self._indexed[volume] = file.tell()

    def _read(self, frame: _Frame, read: Callable[[IO[bytes]], T]) -> T:
        if frame.volume == self._volume:
            self._content.seek(frame.position)
            return read(self._content)
        for _ in range(5):  # its writer may have replaced the file
            path = self._files[frame.volume]
            with suppress(OSError), path.open("rb") as file:
                file.seek(frame.position)
                return read(file)
            self._files[frame.volume] = self._listing().get(frame.volume, (path, 0))[0]
        raise MachineError(f"cannot read {path} any more. The same command refits what it held.")
