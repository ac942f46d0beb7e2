"""Prints text and Markdown at a terminal."""

from rich.console import Console
from rich.text import Text


def console(*, stderr: bool) -> Console:
    """Return a console that takes no markup, so that whatever is printed stays text."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    made.soft_wrap = not made.is_terminal
    return made


def print_markdown(out: Console, content: str) -> None:
    from rich.markdown import Markdown

    if not out.is_terminal:
        out.width = 1000  # a path or a command that is wrapped cannot be searched for
    for line in out.render_lines(Markdown(content, hyperlinks=False), pad=False):
        rendered = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        rendered.rstrip()
        out.print(rendered)
