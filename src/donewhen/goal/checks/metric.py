"""`metric`: a command prints a number that meets a bound."""

import math
import re
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Self

from pydantic import PlainValidator, WithJsonSchema, model_validator

from donewhen.goal.checks.base import Verdict
from donewhen.goal.checks.context import CheckContext, Ran
from donewhen.goal.checks.run import CommandCheck
from donewhen.options import OptionError, Text
from donewhen.system import text

_NUMBER = re.compile(r"(?:(?<![\w)\]-])-)?(?:\d+(?:[,_]\d+)*(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d+)?")
_NOT_FINITE = re.compile(
    r"(?<![\w./])(?:(?i:nan|inf|infinity)(?![\w/-]|\.\w)|(?:NaN|Infinity|Inf)(?=[a-z]?s\b))|∞|\d\.#[A-Z]+\d*"
)
_NO_VALUE = "\0"
_DASHES = re.compile("[\N{HYPHEN}-\N{EM DASH}\N{SMALL HYPHEN-MINUS}\N{FULLWIDTH HYPHEN-MINUS}]")
_THOUSANDS = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|[\d_]*)(?:\.\d+)?(?:[eE][-+]?\d+)?")


def _bound(value: Any) -> float | str:
    if value == "baseline":
        return "baseline"
    if share := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?%", str(value)):
        return f"{share[1]}%"
    if not _THOUSANDS.fullmatch(str(value)) or not math.isfinite(number := float(str(value).replace(",", ""))):
        raise ValueError(f"`{value}` is not a bound. Write a number, `baseline`, or a share of that such as `50%`")
    return number


Bound = Annotated[float | str, PlainValidator(_bound), WithJsonSchema({"type": ["number", "string"]})]


def _limit(bound: float | str, baseline: float) -> tuple[float, str]:
    """Return the number that a bound stands for, and that number in words."""
    if not isinstance(bound, str):
        return bound, f"{bound:.12g}"
    if bound == "baseline":
        return baseline, f"{baseline:.12g}, the baseline's value"
    limit = float(Decimal(str(baseline)) * Decimal(bound.removesuffix("%")) / 100)  # 110% of 100 is exactly 110
    return limit, f"{limit:.12g}, {bound} of the baseline's {baseline:.12g}"


def _values_in(printed: str) -> list[str]:
    """Return the numbers in the text, with `_NO_VALUE` for each that is not finite, and with plain minus signs."""
    printed = _DASHES.sub("-", re.sub(r"(?<=\d[eE])\N{MINUS SIGN}", "-", printed))
    printed = re.sub(r"\N{MINUS SIGN} ?", " -", printed)  # unlike a hyphen, it is a sign even after a word
    return re.findall(f"{_NO_VALUE}|{_NUMBER.pattern}", _NOT_FINITE.sub(_NO_VALUE, printed))


class Metric(CommandCheck):
    metric: Text
    """A bash command. The last number on its stdout is the value."""
    at_most: Bound | None = None
    """A number, `baseline` for the value there, or a share of that value such as `50%`."""
    at_least: Bound | None = None

    kind: ClassVar = "metric"
    reads_stdout: ClassVar = True
    measures_progress: ClassVar = True

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.at_most is None and self.at_least is None:
            raise OptionError("a metric needs a bound. Add `at_most` or `at_least`", "metric")
        return self

    @property
    def script(self) -> str:
        return self.metric

    @property
    def ratchets(self) -> bool:
        return isinstance(self.at_most, str) or isinstance(self.at_least, str)

    @property
    def demands_a_change(self) -> bool:
        """Return whether its bound is a share that the baseline's own value does not meet, so that it is no guard."""
        must_fall = isinstance(self.at_most, str) and _limit(self.at_most, 1)[0] < 1
        must_rise = isinstance(self.at_least, str) and _limit(self.at_least, 1)[0] > 1
        return must_fall or must_rise

    def read(self, ran: Ran) -> Verdict:
        numbers = _values_in(ran.stdout)
        # That is how `grep -c` says 0. A broken command before it has something to say on stderr.
        counted_none = ran.exit.code == 1 and numbers == [ran.stdout.strip()] and not ran.has_stderr
        if ran.exit.code and not counted_none:
            return self.failed(ran)
        action = "Make the command end its output with the number."
        if not numbers:
            return Verdict("missing", "it printed no number", action)
        if numbers[-1] != _NO_VALUE and not _THOUSANDS.fullmatch(numbers[-1]):
            return Verdict("missing", f"`{text.one_line(numbers[-1], 40)}` is ambiguous. Print it as 1234.5", action)
        if numbers[-1] == _NO_VALUE or not math.isfinite(value := float(numbers[-1].replace(",", ""))):
            evidence = "the last value that it printed is not finite, so it meets no bound"
            return Verdict("contradicted", evidence, "Make the value a finite number within the bound.")
        return Verdict("proved", "", value=value)

    def judge(self, context: CheckContext) -> Verdict:
        verdict = super().judge(context)
        value = verdict.value
        old = context.baseline_values.get(self.metric)
        if value is None:
            return replace(verdict, unfalsifiable=verdict.unfalsifiable or (self.ratchets and old is None))
        if self.ratchets and old is None:
            action = "A person must audit with --base, or see that the command works at the baseline."
            return replace(verdict, status="missing", evidence="the baseline's value is not known", next_action=action)
        said = []
        distance = 0.0
        for words, bound, sign in (("at most", self.at_most, 1), ("at least", self.at_least, -1)):
            if bound is not None:
                limit, in_words = _limit(bound, old or 0)
                distance = max(distance, sign * (value - limit))
                said.append(f"{words} {in_words}")
        wanted = " and ".join(said)
        if not distance:
            return replace(verdict, evidence=f"it is {value:.12g}, {wanted}", distance=0)
        evidence = f"it is {value:.12g}, and must be {wanted}"
        action = f"Bring it to {wanted}."
        return replace(
            verdict,
            status="contradicted",
            evidence=evidence,
            next_action=action,
            fingerprint=f"{value}",
            distance=distance,
        )
