"""What every HTML page shares. A page is one file that needs nothing else, not even a network connection."""

import base64
import io
import re
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

from trajsim._support import PAGE_MARK, PathLike, sealed_text, writing_file
from trajsim.data import Provenance, shows_people
from trajsim.evaluation.discretion import MARK, MARK_COLOUR
from trajsim.evaluation.tables import TextTable
from trajsim.models.blur.evidence import FEWEST_PEOPLE

_STYLE = """
html { print-color-adjust: exact; -webkit-print-color-adjust: exact; -webkit-text-size-adjust: 100% }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; color: #222 }
h1, h2, p, li { overflow-wrap: anywhere } h1, h2 { line-height: 1.25; break-after: avoid } h2 { font-size: 1.25em }
img { max-width: 100% }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; border-bottom: 1px solid #ddd; text-align: left; vertical-align: top }
th { vertical-align: bottom } th:first-child { overflow-wrap: anywhere }
 tr, figure, img, .junction { break-inside: avoid }
td:first-child { min-width: 7em } td.long { min-width: 13em } td.number { white-space: nowrap }
td.part { padding-left: 2.4em } .junction tr:not(:has(.part)) { font-weight: 600; background: #f4f4f4 }
.diagrams { display: flex; flex-wrap: wrap } .diagrams figure { flex: 1 1 280px; max-width: 480px; margin: 0 0 1em }
figcaption, .note { color: #666; font-size: .9em }
.answer { font-size: 1.1em; border-left: 4px solid #0072b2; padding: .1em 1em; background: #f2f7fb }
.pass { color: #007a58; font-weight: 600 } .fail { color: #c2185b; font-weight: 600 }
@media screen and (max-width: 600px) { body { margin: 1em auto } h1 { font-size: 1.4em }
  table { font-size: 13px } th, td { padding: .2em .4em } td.long { min-width: 9em } td.part { padding-left: 1.2em } }
@media print {
  body { font-size: 9.5pt; margin: 0; max-width: none } .table { overflow: visible } table { font-size: 8pt }
  th, td { padding: .15em .5em; overflow-wrap: anywhere } td:first-child, td.long { min-width: 0 }
  .diagrams figure { max-width: 50% } img { max-height: 110mm }
}
"""
_MARK = (
    f'<p id="mark">{MARK}</p><p class="note">What fewer than {FEWEST_PEOPLE} people share is left out of its maps and '
    "tables, but not of its totals. That is no guarantee.</p>"
)
# The mark stays in view, and stands on whatever may be cut out by itself.
_OF_REAL_PEOPLE = f"""
#mark {{ position: sticky; top: 0; z-index: 2; margin: 0; padding: .4em 1em; background: {MARK_COLOUR}; color: #fff;
  font-weight: 600 }}
#frame::before, .diagrams figure::before {{ content: "{MARK}"; display: block; color: {MARK_COLOUR}; font-size: 12px }}
@page {{ @top-center {{ content: "{MARK}"; color: {MARK_COLOUR} }} }}
"""
_NUMBER = re.compile(r"[\d\s.,+\-±→%]+( to [\d.,+\-]+)?")
_LONG = 30  # letters in a cell


def write_page(
    path: PathLike, title: str, body: Iterable[str], style: str = "", *, provenance: Provenance, force: bool
) -> None:
    """Write the elements of a `body` at `path`, under a `title` and with any `style` of the page's own.

    It is marked if the `provenance` of what it shows is that of real people.
    Only with `force` does it replace a file that is not an unedited page of ours.
    """
    style += _OF_REAL_PEOPLE * shows_people(provenance)
    mark = _MARK * shows_people(provenance)
    viewport = '<meta name="viewport" content="width=device-width, initial-scale=1">'
    head = f'<meta charset="utf-8">{PAGE_MARK}{viewport}<title>{escape(title)}</title><style>{_STYLE}{style}</style>'
    opening = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{mark}<h1>{escape(title)}</h1>'
    with writing_file(path, "page", force=force) as draft:
        draft.write_bytes(sealed_text("\n".join([opening, *body, "</body></html>\n"]).encode(errors="replace")))


def answer(sentences: Iterable[str]) -> str:
    """Give the element with the `sentences` that a reader needs first."""
    return f'<div class="answer">{"".join(f"<p>{escape(each)}</p>" for each in sentences)}</div>'


def note(text: str) -> str:
    """Give the element with a `text` in small print."""
    return f'<p class="note">{escape(text)}</p>'


def table(content: TextTable, between: str = "", *, kind: str = "") -> str:
    """Give the section of some `kind` with a table of this `content`, its heading, and any elements `between` them."""

    def cell(text: str) -> str:
        kinds = {"pass": text == "pass", "fail": text == "fail", "number": bool(_NUMBER.fullmatch(text))}
        kinds |= {"part": text.startswith("  "), "long": len(text) > _LONG}
        return f'<td class="{" ".join(name for name, holds in kinds.items() if holds)}">{escape(text)}</td>'

    title, (header, *rows) = content
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    body = "\n".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    grid = f'<div class="table"><table><thead><tr>{head}</tr></thead>{body}</table></div>'
    return f'<section class="{kind}"><h2>{escape(title)}</h2>{between}{grid}</section>'


def image(figure: Figure, description: str, provenance: Provenance) -> str:
    """Give the element that holds a `figure`, with its `description`. It bears any mark of its `provenance` itself."""
    if shows_people(provenance):
        figure.supxlabel(MARK, color=MARK_COLOUR, fontsize=10)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
