"""Reads how an agent's answer ends: with the record, or with signal lines such as `BLOCKED: <reason>`."""

import re

from donewhen.system import text

# Models dress such a line in Markdown: as a list item, a quotation, code or bold text.
_SIGNAL = re.compile(
    r"[\s\ufeff*_`#>-]*(?:\d+\. [*_`]*)?(BLOCKED|NO TEST|TESTS FIRST|DISPUTE)[*_]*:(?:[*_]+(?!\S))?(.*)"
)
_QUOTES = str.maketrans("“”„‘’'", '""""""')
_KEPT = 32_000


def fill(record: str, run_id: str, snapshot_id: str) -> str:
    return record.replace("{run_id}", run_id).replace("{snapshot_id}", snapshot_id)


def without_signals(message: str, record: str | None) -> str:
    """Return a masked message less the record, and less the signal lines that close it."""
    masked_record = record and text.safe(record).strip()
    lines = [line.rstrip() for line in message.split("\n") if line.strip() != masked_record]
    while lines and (not lines[-1] or _SIGNAL.fullmatch(lines[-1])):
        lines.pop()
    return "\n".join(lines).strip("\n")


def _loosely(line: str) -> str:
    return re.sub(r"[\s`*\ufeff\u200b]", "", text.printable(line)).translate(_QUOTES).casefold()


class Ending:
    """The end of an answer, kept in constant memory."""

    def __init__(self, record: str | None) -> None:
        self._record = record
        self._times = 0
        self._last = b""
        self._ending = b""

    def hear(self, block: bytes) -> None:
        """Take whole lines."""
        block = block.replace(b"\r\n", b"\n")
        if self._record and self._record.encode() in block:
            self._times += block.split(b"\n").count(self._record.encode())
        if filled := block.rstrip(b"\n"):
            self._last = filled.rpartition(b"\n")[2]
            self._ending = (self._ending + filled[-_KEPT:] + b"\n")[-_KEPT:]

    @property
    def _lines(self) -> list[str]:
        return [line for line in self._ending.decode(errors="replace").split("\n") if line.strip()]

    @property
    def message(self) -> str:
        """Return the end of the answer, on one line."""
        return text.tail(" ".join(text.safe(self._ending).split()), 500)

    @property
    def last_line(self) -> str:
        return text.safe(self._lines[-1]).strip() if self._lines else ""

    @property
    def blocked(self) -> str | None:
        """Return the reason, if the very last line is `BLOCKED: <reason>`."""
        match = _SIGNAL.fullmatch(self.last_line)
        return _reason(match[2]) if match and match[1] == "BLOCKED" else None

    @property
    def no_test(self) -> str | None:
        reasons = self._signalled("NO TEST")
        return _reason(reasons[-1]) if reasons else None

    @property
    def tests_first(self) -> str | None:
        reasons = self._signalled("TESTS FIRST")
        return _reason(reasons[-1]) if reasons else None

    @property
    def disputes(self) -> tuple[str, ...]:
        # Underscores are kept, since a test's name may begin with them.
        disputes = (text.one_line(dispute.strip(" *"), 2000) for dispute in self._signalled("DISPUTE"))
        return tuple(dict.fromkeys(filter(None, disputes)))

    def _signalled(self, word: str) -> list[str]:
        """Return what follows `word:` in the closing lines. Only other such lines and the record may come after."""
        found = []
        for line in reversed(self._lines):
            match = _SIGNAL.fullmatch(text.safe(line).strip())
            if not match and line != self._record:
                break
            if match and match[1] == word:
                found.append(match[2])
        return found[::-1]

    def miss(self, stderr: str) -> str | None:
        """Return what is wrong, if a record is needed and does not stand exactly once, as the last line."""
        record = self._record
        if record is None or (self._times == 1 and self._last == record.encode()):
            return None
        if self._times > 1:
            return f"the record stands on {self._times} lines, and must stand on exactly one"
        lines = self._lines
        if self._times and lines and lines[-1].strip().startswith("```"):
            return "a near miss: the record is inside a code fence"
        if self._times:
            return f"more output follows the record: {text.one_line(self._last, 100) or 'a line of white space'}"
        if near := next((line for line in reversed(lines) if _loosely(line) == _loosely(record)), None):
            return f"a near miss, with {_difference(near, record)}: {text.head(text.safe(near), 200)}"
        if record in stderr.splitlines():
            return "the record went to stderr, and must go to stdout"
        if any(record in line for line in lines):
            return "a near miss: the record shares its line with other text"
        return f"no record; the last line is: {text.one_line(lines[-1], 200)}" if lines else "no record, and no output"


def _reason(written: str) -> str:
    return text.one_line(written.strip(" \t*_"), 600) or "no reason given"


def _difference(line: str, record: str) -> str:
    if set(line) & set("“”„‘’") - set(record):
        return "curly quotes"
    if "`" in line:
        return "a code fence or backticks"
    return "spaces that differ" if "".join(line.split()) == "".join(record.split()) else "characters that differ"
