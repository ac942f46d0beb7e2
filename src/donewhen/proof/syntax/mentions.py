"""What the tests mention. Read as plain text, so that a doctest, a macro or a table of data counts like code."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property

from donewhen.proof.syntax.literals import FALSE, KEYWORDS, NULL, TRUE, Atom, Literal, number
from donewhen.proof.syntax.tree import MAX_BYTES, unescaped

NEAR = 3  # lines between a test's input and what it expects

_STRING = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\]){0,1000})\1""")
_TOKEN = re.compile(r"(?<![\w.])(?:\d[\w]*(?:\.\d\w*)?(?:(?<=e)[-+]\d+)?|[A-Za-z]+\b)")
_WORD = re.compile(r"\w+")
_STARTS = re.compile("^|_")
_LONGEST_LINE = 5000


class _Names:
    """The names in a text. `test_add` holds `add` too."""

    def __init__(self, text: str) -> None:
        self._text = text
        whole = set(_WORD.findall(text))
        self.words = {word[start.end() :] for word in whole for start in _STARTS.finditer(word[:200])}

    def __contains__(self, name: str) -> bool:
        if _WORD.fullmatch(name):
            return name in self.words
        return name in self._text and bool(re.search(rf"(?<![^\W_]){re.escape(name)}\b", self._text))


class TestText:
    """One test file. Each question is answered from an index, as a large change asks thousands."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._places = cache(self._find_places)
        self._names_beside = cache(self._find_names_beside)

    @cached_property
    def _rows(self) -> list[str]:
        return self.source.split("\n")

    @cached_property
    def lines(self) -> dict[Atom, set[int]]:
        lines = defaultdict(set)
        for index, row in enumerate(self._rows):
            for atom in (*atoms_in(row[:_LONGEST_LINE]), row.strip()):  # a doctest prints a string bare
                lines[atom].add(index)
        return dict(lines)

    @cached_property
    def names(self) -> _Names:
        return _Names(self.source)

    @cached_property
    def _called(self) -> set[str]:
        return set(re.findall(r"\b(\w+)\(", self.source))

    def calls(self, name: str) -> bool:
        return name in self._called if _WORD.fullmatch(name) else f"{name}(" in self.source

    def holds(self, value: Literal) -> bool:
        return bool(self._places(value))

    def pairs(self, key: Literal, value: Literal, functions: Collection[str] = ()) -> bool:
        """Return whether the two stand together. A truth is often not spelled: `assert is_prime(97)` will do for it."""
        places = self._places(key)
        if all(atom in (TRUE, FALSE, NULL) for atom in value.atoms):
            calls = any(name in self._names_beside(key) for name in functions)
            if calls or (places and key.is_rich):
                return True
        fewer, more = sorted((places, self._places(value)), key=len)
        reach = NEAR + min(len(key.atoms) + len(value.atoms) - 2, 20) // 2
        return any(place + step in more for place in fewer for step in range(-reach, reach + 1))

    def _find_names_beside(self, value: Literal) -> _Names:
        return _Names("\n".join(self._rows[place] for place in self._places(value)))

    def _find_places(self, value: Literal) -> set[int]:
        """Return the lines where all of its atoms are, or begin, as a long value has a line for each."""
        if not value.atoms:
            return set()
        first, *rest = [self._where(atom) for atom in value.atoms[:50]]
        spread = range(-1, 2 * len(value.atoms[:50]))
        rarest = min(rest, key=len, default=first)
        if len(rarest) < len(first):
            first = first & {line - step for line in rarest for step in spread}
        places = {place for place in first if all(any(place + step in lines for step in spread) for lines in rest)}
        if places or len(value.atoms) > 1 or not isinstance(value.atoms[0], str):
            return places
        unpacked = tuple(atoms_in(value.atoms[0]))  # arguments joined into one key, such as "2,3"
        if len(unpacked) > 1 and "," in value.atoms[0]:
            return self._places(Literal(unpacked))
        return set()

    def _where(self, atom: Atom) -> set[int]:
        if atom in self.lines or not isinstance(atom, str) or "\n" not in atom.strip():
            return self.lines.get(atom, set())
        start = self.source.find(atom.strip())
        if start < 0:
            return set()
        top = self.source.count("\n", 0, start)
        return set(range(top, top + atom.strip().count("\n") + 1))


class TestMentions:
    """Answers what the tests mention. It reads no test file until a rule asks."""

    def __init__(self, files: Mapping[str, bytes], inline: Iterator[str]) -> None:
        self._files = files
        self._inline = inline

    @cached_property
    def file_names(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self._files}

    @cached_property
    def texts(self) -> list[TestText]:
        contents = (self._files[path][:MAX_BYTES] for path in self._files)
        sources = [content.decode(errors="replace") for content in contents if b"\0" not in content]
        return [TestText(source.replace("\r\n", "\n")) for source in (*sources, *self._inline)]

    @cached_property
    def _by_name(self) -> dict[str, list[TestText]]:
        index = defaultdict(list)
        for test in self.texts:
            for word in test.names.words:
                index[word].append(test)
        return dict(index)

    @cached_property
    def _by_atom(self) -> dict[Atom, list[TestText]]:
        index = defaultdict(list)
        for test in self.texts:
            for atom in test.lines:
                index[atom].append(test)
        return dict(index)

    def naming(self, *names: str) -> set[TestText]:
        """Return the test files that hold any of these names."""
        found: set[TestText] = set()
        for name in filter(None, names):
            candidates = self._by_name.get(name, []) if _WORD.fullmatch(name) else self.texts
            found.update(test for test in candidates if name in test.names)
        return found

    def holding(self, value: Literal) -> Iterator[TestText]:
        """Yield the test files that hold this value."""
        # A string with a comma or a line break may stand in the tests in pieces, which the index cannot tell.
        whole = [atom for atom in value.atoms[:50] if not (isinstance(atom, str) and re.search("[,\n]", atom))]
        candidates = min((self._by_atom.get(atom, []) for atom in whole), key=len, default=self.texts)
        return (test for test in candidates if test.holds(value))


def atoms_in(row: str) -> Iterator[Atom]:
    for _, content in _STRING.findall(row):
        yield content
        if "\\" in content:
            yield unescaped(content)
    for token in _TOKEN.findall(_STRING.sub(" ", row)):
        if token in KEYWORDS:
            yield KEYWORDS[token]
        elif token[0].isdigit():
            yield number(token)
