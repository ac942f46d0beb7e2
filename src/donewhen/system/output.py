"""Takes a process's output in constant memory: as a bounded log, and as whole lines."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from donewhen.system import text

Sink = Callable[[bytes], None]

KEPT = 5_000_000
_CUT = b"[rest of the line left out]"


class Log:
    """Keeps the first and the last 5 MB with secrets masked, and writes them to `path` if there is one."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._file = path.open("wb", buffering=0) if path else None
        self._secrets = [os.fsencode(secret) for secret in text.secrets()]
        self._held = b""
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def write(self, chunk: bytes) -> None:
        data = self._held + chunk
        for secret in self._secrets:
            data = data.replace(secret, text.MASK.encode())
        # The unfinished line may end in the first half of a secret.
        cut = max(data.rfind(b"\n") + 1, len(data) - max(map(len, self._secrets), default=0))
        self._held = data[cut:]
        self._keep(data[:cut])

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        room = KEPT - len(self._head)
        self._head += data[:room]
        if self._file and room:
            with contextlib.suppress(OSError):  # a full disk is no reason to cut an agent off
                self._file.write(data[:room])
        self._tail += data[room:]
        if len(self._tail) > 2 * KEPT:  # cutting it for every chunk would slow a flood down
            del self._tail[:-KEPT]

    def _ending(self) -> bytes:
        del self._tail[:-KEPT]
        left_out = self._size - len(self._head) - len(self._tail)
        gap = b"\n[%d bytes left out]\n" % left_out if left_out else b""
        return gap + self._tail

    def close(self) -> None:
        self._keep(self._held)
        self._held = b""
        if not (self._file and self._path):
            return
        with self._file, contextlib.suppress(OSError):
            self._file.write(self._ending())
            if not self._path.exists():  # an agent's `git clean` took it
                for folder in reversed(self._path.parents[:4]):  # up to .donewhen, never the workspace
                    folder.mkdir(exist_ok=True)
                self._path.write_bytes(self._head + self._ending())

    def excerpt(self, size: int) -> str:
        """Return the output as masked text: all of it, or its first and last `size` bytes."""
        data = self._head + self._ending()
        return text.safe(bytes(data if len(data) <= 2 * size else data[:size] + b"\n" + data[-size:]))


class Ends:
    """Keeps the first and the last `size` bytes as they came. They are for decisions, since secrets stay in them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._head = bytearray()
        self._tail = bytearray()
        self._is_cut = False

    def write(self, chunk: bytes) -> None:
        room = self._size - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        self._is_cut |= len(self._tail) > self._size
        del self._tail[: -self._size]

    def read(self) -> str:
        """Return what was kept, less terminal codes. A line break stands for what was left out."""
        gap = b"\n" if self._is_cut else b""
        return text.printable((self._head + gap + self._tail).decode(errors="replace"))


def shortened(raw: str, size: int) -> str:
    """Return the start of unmasked text. The cut never halves a secret, since half of one could not be masked."""
    for secret in text.secrets() if len(raw) > size else ():
        start = raw.find(secret, max(size - len(secret) + 1, 0))
        if 0 <= start < size:
            size = start
    return raw[:size]


class Lines:
    """Passes output on in blocks of whole lines. A line over `longest` bytes is cut and marked."""

    def __init__(self, sink: Sink, longest: int = 1_000_000) -> None:
        self._sink = sink
        self._longest = longest
        self._line = bytearray()

    def write(self, chunk: bytes) -> None:
        first, newline, rest = chunk.partition(b"\n")
        if len(self._line) <= self._longest:
            self._line += first
            if len(self._line) > self._longest:
                self._line[self._longest :] = _CUT
        if newline:
            cut = rest.rfind(b"\n") + 1
            self._sink(bytes(self._line) + newline + rest[:cut])
            self._line = bytearray(rest[cut:])

    def close(self) -> None:
        if self._line:
            self.write(b"\n")
