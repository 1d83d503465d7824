"""What every HTML page shares. A page is one file that needs nothing else, not even a network connection."""

import base64
import io
from collections.abc import Iterable
from html import escape

from matplotlib.figure import Figure

from trajsim._support import PAGE_MARK, PathLike, sealed_text, writing_file
from trajsim.evaluation.tables import TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; border-bottom: 1px solid #ddd; text-align: left }
.pass { color: #007a58; font-weight: 600 } .fail { color: #c2185b; font-weight: 600 }
"""


def write_page(path: PathLike, title: str, body: Iterable[str], style: str = "", *, force: bool) -> None:
    """Write the elements of a `body` at `path`, under a `title` and with any `style` of the page's own.

    Only with `force` does it replace a file that is not an unedited page of ours.
    """
    head = f'<meta charset="utf-8">{PAGE_MARK}<title>{escape(title)}</title><style>{_STYLE}{style}</style>'
    opening = f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n<h1>{escape(title)}</h1>'
    with writing_file(path, "page", force=force) as draft:
        draft.write_bytes(sealed_text("\n".join([opening, *body, "</body></html>\n"]).encode(errors="replace")))


def table(content: TextTable) -> str:
    """Give the elements of a table with this `content`, and of its heading."""

    def cell(text: str) -> str:
        return f'<td class="{text}">{text}</td>' if text in ("pass", "fail") else f"<td>{escape(text)}</td>"

    title, (header, *rows) = content
    lines = ["".join(f"<th>{escape(name)}</th>" for name in header), *("".join(map(cell, row)) for row in rows)]
    return f"<h2>{escape(title)}</h2><table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def image(figure: Figure, description: str) -> str:
    """Give the element that holds a `figure`, with its `description`."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
