"""The evaluation as one HTML page that needs nothing else, not even a network connection."""

import base64
import io
from html import escape

from matplotlib.figure import Figure

from trajsim.evaluation import pictures
from trajsim.evaluation.study import Evaluation
from trajsim.evaluation.tables import text_tables
from trajsim.files import PathLike, writing_file

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; border-bottom: 1px solid #ddd; text-align: right }
tr > :first-child, tr > :last-child { text-align: left }
td:nth-child(2) { font-weight: 600; color: #c2185b }
td:last-child, .note { color: #666 }
"""


def write_report(evaluation: Evaluation, path: PathLike, *, title: str = "trajsim evaluation") -> None:
    """Write the scores and pictures. No real trip, id or rarely used road is shown."""
    real, made, result = evaluation.real, evaluation.generated, evaluation.to_dict()
    body = [
        f"<h1>{escape(title)}</h1>",
        f"<p>{len(made):,} generated trips against {len(real):,} real ones. The floor is what real trips score "
        "against real trips. A <code>_jsd</code> is a divergence, from 0 (alike) to 0.693.</p>",
        "<h2>Where the traffic goes</h2>",
        _image(pictures.flow_maps(real, made), "Maps of real and generated flow, and of their difference"),
        f'<p class="note">Roads used by fewer than {pictures.FEWEST_TRIPS} real trips, or by fewer than '
        f"{pictures.FEWEST_PEOPLE} people, are left blank, and so are bars of fewer than {pictures.FEWEST_TRIPS} "
        "real trips. The scores count them all.</p>",
        _image(pictures.distributions(real, made), "Flow on each road, and the distributions"),
    ]
    for heading, (header, *rows) in text_tables(result):
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        body += [f"<h2>{escape(heading)}</h2>", "<table>", *lines, "</table>"]
    body += [f'<p class="note">{escape(note)}</p>' for note in result["notes"]]
    body.append("<h2>Sample routes</h2>")
    if made.origin in ("synthetic", "private") and "free" in result:
        body.append(_image(pictures.sample_routes(made), "Some generated routes"))
    else:
        body.append('<p class="note">None are shown, as these trips may have real people\'s ends.</p>')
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
