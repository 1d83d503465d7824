"""The evaluation as one HTML page."""

from typing import Any

from trajsim._support import PathLike
from trajsim.data import Counts, Days, least_safe, shows_people
from trajsim.evaluation import day_pictures, pictures
from trajsim.evaluation.comparison.page import write_comparison_page
from trajsim.evaluation.comparison.result import Comparison
from trajsim.evaluation.count_page import write_counts_page
from trajsim.evaluation.page import answer, image, note, table, write_page
from trajsim.evaluation.tables import Evaluation, headline, text_tables
from trajsim.evaluation.validation.page import write_validation_page
from trajsim.evaluation.validation.validating import Validation

_STYLE = """
th, td { text-align: right }
tr > :first-child, tr > :last-child { text-align: left }
td:nth-child(2) { font-weight: 600; color: #c2185b }
td:last-child { color: #666 }
"""


def write_report(
    evaluation: Evaluation[Any] | Validation | Comparison | Counts,
    path: PathLike,
    *,
    title: str | None = None,
    force: bool = False,
) -> None:
    """Write an evaluation's scores and pictures as one page.

    A page that is made from real people's trips is marked so, and leaves out what fewer than three of them share.

    Args:
        evaluation: What `evaluate`, `evaluate_days`, `validate` or `compare` returned; or counts, to see their sites
            on a map and each one's day.
        path: The HTML file to write.
        title: The page's title, in place of a general one.
        force: Whether to replace a file that is not an unedited one of ours, of the same kind.
    """
    if isinstance(evaluation, Counts):
        write_counts_page(evaluation, path, title or "Traffic counts", force=force)
        return
    title = title or "trajsim evaluation"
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
    provenance = least_safe(real.provenance, generated.provenance)
    few = f"fewer than {pictures.FEWEST_TRIPS} real {result['unit']}"
    body = [
        answer(result["verdict"]),
        f"<p>{headline(result)}</p>",
        image(maps, "Maps of the real and the generated", provenance),
        note(f"{places} and bars that have {few} are left blank. The scores count them all."),
        image(distributions, "Distributions of the real and the generated", provenance),
        *map(table, text_tables(result)),
        *map(note, result["notes"]),
    ]
    # Any other trips may have real people's origins and destinations.
    if "free" in result and not shows_people(generated.provenance):
        body += [
            "<h2>Sample routes</h2>",
            image(pictures.sample_routes(generated), "Some generated routes", generated.provenance),
        ]
    write_page(path, title, body, _STYLE, provenance=provenance, force=force)
