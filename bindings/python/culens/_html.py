"""A report's text as HTML for a notebook.

It is made from the text, so that it has every caveat that a terminal would show. Styles are
inline, since notebooks strip style sheets. Text keeps the page's colour, and tints are
translucent, so that it suits a light theme and a dark one.
"""

from __future__ import annotations

import re
from html import escape

_COLOURS = {"error": "#e5484d", "warning": "#d98a00", "note": "#3e8ed0"}
_NEUTRAL = "#888888"
_HEADLINE = re.compile(r"(culens: |)(error|warning|note): ([\w-]+): (.*)")
_PRE = (
    "margin:0;padding:0;border:0;background:none;color:inherit;"
    "white-space:pre-wrap;overflow-wrap:anywhere"
)


def _paragraph(text: str) -> str:
    first, _, rest = text.partition("\n")
    colour, head = _NEUTRAL, escape(first)
    if found := _HEADLINE.fullmatch(first):
        speaker, severity, rule, message = found.groups()
        colour = _COLOURS[severity]
        head = f'{speaker}<b style="color:{colour}">{severity}</b> <b>{rule}</b>: {escape(message)}'
    box = f"margin:4px 0;padding:4px 10px;border-left:4px solid {colour};background:{colour}18"
    lines = f"{head}\n{escape(rest)}" if rest else head
    # All is inside <pre>, where MathJax does not take a name with dollars for a formula.
    return f'<div style="{box}"><pre style="{_PRE}">{lines}</pre></div>'


def render(text: str) -> str:
    """A box for each line that is not indented, with the indented ones that follow it."""
    paragraphs = re.split(r"\n+(?=\S)", text.strip("\n"))
    return f'<div style="text-align:left">{"".join(map(_paragraph, paragraphs))}</div>'
