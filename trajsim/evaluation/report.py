"""The evaluation as one HTML page that needs nothing else, not even a network connection."""

from html import escape
from typing import Any

from trajsim._support import PAGE_MARK, PathLike, sealed_text, writing_file
from trajsim.data import Days
from trajsim.evaluation import day_pictures, pictures
from trajsim.evaluation.comparison.comparing import Comparison
from trajsim.evaluation.comparison.page import write_comparison_page
from trajsim.evaluation.map_page import image
from trajsim.evaluation.tables import Evaluation, headline, text_tables
from trajsim.evaluation.validation.page import write_validation_page
from trajsim.evaluation.validation.validating import Validation

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .9em; border-bottom: 1px solid #ddd; text-align: right }
tr > :first-child, tr > :last-child { text-align: left }
td:nth-child(2) { font-weight: 600; color: #c2185b }
td:last-child, .note { color: #666 }
"""


def write_report(
    evaluation: Evaluation[Any] | Validation | Comparison,
    path: PathLike,
    *,
    title: str = "trajsim evaluation",
    force: bool = False,
) -> None:
    """Write an evaluation's scores and pictures as one page. Of the real trips, no id or rarely used road is shown.

    Args:
        evaluation: What `evaluate`, `evaluate_days`, `validate` or `compare` returned.
        path: The HTML file to write.
        title: The page's title.
        force: Whether to replace a file that is not an unedited one of ours, of the same kind.
    """
    if isinstance(evaluation, Validation):
        write_validation_page(evaluation, path, title, force=force)
        return
    if isinstance(evaluation, Comparison):
        write_comparison_page(evaluation, path, title, force=force)
        return
    real = evaluation.real
    generated = evaluation.generated
    result = evaluation.to_dict()
    if isinstance(real, Days):
        maps = day_pictures.density_maps(real, generated)
        distributions = day_pictures.day_distributions(real, generated)
        places = "Cells"
    else:
        maps = pictures.flow_maps(real, generated)
        distributions = pictures.distributions(real, generated)
        places = "Roads"
    few = f"fewer than {pictures.FEWEST_TRIPS} real {result['unit']}"
    body = [
        f"<h1>{escape(title)}</h1>\n<p>{headline(result)}</p>",
        image(maps, "Maps of the real and the generated"),
        f'<p class="note">{places} used by {few}, or by fewer than {pictures.FEWEST_PEOPLE} people, are left blank, '
        f"and so are bars of {few}. The scores count them all.</p>",
        image(distributions, "Distributions of the real and the generated"),
    ]
    for heading, (header, *rows) in text_tables(result):
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        body += [f"<h2>{escape(heading)}</h2>", "<table>", *lines, "</table>"]
    body += [f'<p class="note">{escape(note)}</p>' for note in result["notes"]]
    # Any other trips may have real people's origins and destinations.
    if "free" in result and generated.provenance in ("synthetic", "private"):
        body += ["<h2>Sample routes</h2>", image(pictures.sample_routes(generated), "Some generated routes")]
    head = f'<meta charset="utf-8">{PAGE_MARK}<title>{escape(title)}</title><style>{_STYLE}</style>'
    page = [f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>', *body, "</body></html>\n"]
    with writing_file(path, "page", force=force) as draft:
        draft.write_bytes(sealed_text("\n".join(page).encode(errors="replace")))


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
