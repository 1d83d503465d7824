"""The evaluation as one HTML page that needs nothing else, not even a network connection."""

import base64
import io
from html import escape
from typing import Any

from matplotlib.figure import Figure

from trajsim._support import PathLike, writing_file
from trajsim.data import Days
from trajsim.evaluation import day_pictures, pictures
from trajsim.evaluation.tables import Evaluation, headline, text_tables

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; border-bottom: 1px solid #ddd; text-align: right }
tr > :first-child, tr > :last-child { text-align: left }
td:nth-child(2) { font-weight: 600; color: #c2185b }
td:last-child, .note { color: #666 }
"""


def write_report(evaluation: Evaluation[Any], path: PathLike, *, title: str = "trajsim evaluation") -> None:
    """Write the scores and pictures. No real trip, id or rarely used road is shown."""
    real = evaluation.real
    made = evaluation.generated
    result = evaluation.to_dict()
    if isinstance(real, Days):
        figures = (day_pictures.density_maps(real, made), day_pictures.day_distributions(real, made))
        places = "Cells"
    else:
        figures = (pictures.flow_maps(real, made), pictures.distributions(real, made))
        places = "Roads"
    few = f"fewer than {pictures.FEWEST_TRIPS} real {result['unit']}"
    body = [
        f"<h1>{escape(title)}</h1>\n<p>{headline(result)}</p>",
        _image(figures[0], "Maps of the real and the generated"),
        f'<p class="note">{places} used by {few}, or by fewer than {pictures.FEWEST_PEOPLE} people, are left blank, '
        f"and so are bars of {few}. The scores count them all.</p>",
        _image(figures[1], "Distributions of the real and the generated"),
    ]
    for heading, (header, *rows) in text_tables(result):
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        body += [f"<h2>{escape(heading)}</h2>", "<table>", *lines, "</table>"]
    body += [f'<p class="note">{escape(note)}</p>' for note in result["notes"]]
    if "free" in result and made.provenance in ("synthetic", "private"):  # any others may have real people's ends
        body += ["<h2>Sample routes</h2>", _image(pictures.sample_routes(made), "Some generated routes")]
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    page = [f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>', *body, "</body></html>\n"]
    with writing_file(path) as draft:
        draft.write_text("\n".join(page), encoding="utf-8", errors="replace")


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
