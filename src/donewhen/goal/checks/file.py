"""`file`: it exists and has something in it. Also what the other checks of one file share."""

import codecs
import unicodedata
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from donewhen.goal.checks.base import Check, Verdict
from donewhen.goal.checks.context import CheckContext
from donewhen.options import Text
from donewhen.system import text


def _pieces(path: Path, overlap: int = 0) -> Iterator[str]:
    """Yield the file's text a megabyte at a time. Each piece starts with the end of the last."""
    with path.open("rb") as start:
        is_wide = start.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as file:
        carried = ""
        while piece := file.read(1 << 20):
            yield unicodedata.normalize("NFC", carried + piece)
            carried = (carried + piece)[-overlap:] if overlap else ""


def holds(path: Path, literal: str) -> bool:
    wanted = unicodedata.normalize("NFC", literal.replace("\r\n", "\n"))
    return any(wanted in piece for piece in _pieces(path, overlap=4 * len(wanted)))


def start_of(path: Path) -> str:
    return text.one_line(next(_pieces(path), "")[:5000], 200)


class PathCheck(Check):
    fresh: bool | None = None
    """It must have been written since the goal was approved; in a drain, by this very action."""

    @property
    def path(self) -> str:
        return str(self.stated[self.kind])

    @property
    @abstractmethod
    def shape(self) -> str:
        """What the file must hold."""

    @abstractmethod
    def read(self, file: Path, context: CheckContext) -> Verdict:
        """Return the verdict on a file that is not empty."""

    def write_it(self, found: str | None = None) -> str:
        """Return the next action. `found` tells what the file holds, if there is one."""
        if found is None:
            return f"Write {self.shape} to exactly this path: {self.path}"
        return f"Bring {self.path} up to date, so that it holds {self.shape} (found: {found})"

    def judge(self, context: CheckContext) -> Verdict:
        file = context.place.path(self.path)
        try:
            if not file.is_file():
                state = "is not a file" if file.exists() else "does not exist"
                return Verdict("missing", f"{self.path} {state}", self.write_it())
            if not any(piece.strip() for piece in _pieces(file)):
                return Verdict("missing", f"{self.path} is empty", self.write_it("empty"))
            verdict = self.read(file, context)
        except OSError as error:
            return Verdict("missing", f"{self.path} cannot be read: {error.strerror}", f"Make {self.path} readable.")
        if verdict.passed and (stale := context.staleness(self.path, self.fresh)):
            return Verdict("weak", f"{self.path} is not fresh: {stale}", self.write_it("an old file"))
        return verdict


class File(PathCheck):
    file: Text
    """A file that must hold something other than white space."""
    contains: Text | None = None
    """Literal text that it must hold."""

    kind: ClassVar = "file"

    @property
    def shape(self) -> str:
        return f"text that contains `{self.contains}`" if self.contains else "real content"

    def read(self, file: Path, context: CheckContext) -> Verdict:
        if self.contains is None:
            return Verdict("proved", f"{self.file} exists and is not empty")
        if holds(file, self.contains):
            return Verdict("proved", f"{self.file} contains `{self.contains}`")
        if not self.contains.isascii() and holds(file, "\N{REPLACEMENT CHARACTER}"):
            return Verdict("missing", f"{self.file} is not UTF-8 text", f"Save {self.file} as UTF-8.")
        action = f"{self.file} exists. Add `{self.contains}` to it."
        return Verdict("contradicted", f"{self.file} does not contain `{self.contains}`", action)
