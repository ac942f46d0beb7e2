"""Strips what differs from run to run while the result stays the same."""

import re

from donewhen.system import files

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_NOISE = re.compile(
    "|".join(
        [
            # temporary paths
            r"(?:/private)?/(?:tmp|var/tmp|var/folders|dev/shm)/[^\s'\":,)\]]*|\btmp\.?(?=\w*[\d_A-Z])\w{8,10}\b",
            # dates and times
            r"\b\d{4}[-/]\d\d[-/]\d\d(?:T|\b)|\b\d\d?/\d\d?/\d{4}\b",
            rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +)?(?:{_MONTH} +\d\d?|\d\d? {_MONTH})\b",
            r"(?<![\d:])\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?(?![\d:])",
            # durations
            r"\b(?:\d+(?:[.,]\d+)?(?:[hm] ?\d+(?:\.\d+)?){0,2} ?"
            r"(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|[mh])\b)",
            r"(?i:\b(?:duration|elapsed|time|took)\w{0,20}\W{1,3}\d[\w.:]*(?: ?[mµ]?s\b)?)",
            # addresses, process ids and seeds
            r"\b0x[0-9a-fA-F]+|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|(?<=localhost):\d+|(?<=\w@)[0-9a-f]{6,8}\b",
            r"(?i:\b(?:p?pid|tid|process|thread|goroutine|port|seed|node(?=:))\W{1,3}\d+)",
            r"(?<=[a-z]\[)\d{4,7}(?=\]:)|(?<!\w)\[\d{3,7}\]|==\d+==|\[gw\d+\]|\[ *\d+%\]",
            # random ids, and times since the epoch
            r"(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)|(?<![a-zA-Z\d])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b",
            r"\b(?=[a-zA-Z]*\d)(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])[a-zA-Z\d]{16,}\b|(?<!\d)\d{10,}(?:\.\d+)?",
            r"(?i:\b(?:request|trace|run|session|job|correlation)[ _-]?id\W{1,3}[\w-]+)",
            # line numbers
            r"(?i:\b(?:line|col|column):? \d+)",
            r"(?:\.[a-zA-Z]\w{0,5}|Makefile|>):\d+(?::\d+)?|(?<=\w)\(\d+,\d+\)(?=:)|^ *+>? *+\d++ *+\|",
        ]
    ),
    re.MULTILINE,
)
_RULERS = re.compile(r"([-=_ ])\1+")  # their length follows the text between them


def less_noise(text: str) -> str:
    return _RULERS.sub(r"\1", _NOISE.sub("#", text))


def fingerprint(*texts: str) -> str:
    """Return a digest that is the same for texts which differ only in noise and in the order of their lines."""
    lines = (line.strip() for line in less_noise("\n".join(texts)).split("\n"))
    return files.digest(sorted(filter(None, lines)), 12)
