"""Fills the page's template. Every value is masked and escaped on its way in."""

import html
from importlib import resources

import jinja2

from donewhen.proof.rows import conceal, hidden_paths
from donewhen.report import basis, markdown
from donewhen.report.page.content import Page
from donewhen.report.page.diffs import FileDiff
from donewhen.system import text

_KINDS_OF_LINE = {"+": "ins", "-": "del", "@": "i"}


def render(page: Page) -> str:
    hidden = hidden_paths(page.goal)

    def shown(value: object) -> object:
        is_words = isinstance(value, str) and not hasattr(value, "__html__")
        return conceal(text.safe(str(value)), hidden) if is_words else value

    def marked_up(file: FileDiff) -> str:
        tags = (_KINDS_OF_LINE.get(line[:1], "span") for line in file.lines)
        lines = (html.escape(conceal(line, hidden), quote=False) for line in file.lines)
        return "".join(f"<{tag}>{line}\n</{tag}>" for tag, line in zip(tags, lines, strict=True))

    environment = jinja2.Environment(
        autoescape=True, finalize=shown, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "counted": text.counted,
        "duration": text.duration,
        "listing": text.listing,
        "head": lambda words, size: text.head(text.safe(words), size),
        "marked_up": marked_up,
        "is_shown": lambda path: conceal(path, hidden) == path,
    }
    template = environment.from_string(resources.files(__package__).joinpath("page.html.j2").read_text("utf-8"))
    return template.render(
        page=page,
        result=page.result,
        now=text.now(),
        spending=markdown.spending(page.result),
        tally=basis.tally(page.result.tasks),
        meanings=basis.MEANINGS,
        anchors={piece.id: f"work-{number}" for number, piece in enumerate(page.pieces, 1)},
    )
