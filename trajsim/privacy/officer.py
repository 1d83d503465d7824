"""For the privacy officer: check a partner's folder against the ledger, and say on one page what it guarantees."""

import json
import shlex
from html import escape
from pathlib import Path
from typing import Any

from trajsim._support import PathLike, Report, TrajsimError, checksum, existing_file
from trajsim.data import PUBLIC
from trajsim.privacy.advice import caution, meaning_of
from trajsim.privacy.data_sheet import UNITS, not_covered
from trajsim.privacy.ledger import Ledger

_STYLE = """
body { max-width: 800px } code { overflow-wrap: anywhere } td { overflow-wrap: anywhere }
.sign { margin-top: 3em; border-top: 1px solid #222; padding-top: .2em }
@media print { body { font-size: 9pt; line-height: 1.3 } h1 { font-size: 1.5em; margin: 0 } h2 { margin: .6em 0 0 }
  p, ul { margin: .3em 0 } }
"""
_SHORT = {"person": "person", "person-day": "day of one person", "trip": "trip"}
_OWNERS_PART = [
    "The guarantee is for the files of this folder alone. It does not cover the raw data, the owner's page, the lines "
    "that the command printed, or ordinary models of the same data.",
    "It holds only if every release from this data, and from any copy of it, is charged to this one ledger.",
    "It holds only if nobody chose the options, cut the network, or withheld a release after looking at the real rows "
    "or at the owner's page.",
]


def check_release(
    folder: PathLike, ledger: PathLike, *, html: PathLike | None = None, person: str | None = None, force: bool = False
) -> Report:
    """Check that a folder is a release that a ledger has charged, with no file changed, added or missing.

    Args:
        folder: The partner's folder.
        ledger: The ledger's file.
        html: Where to write the officer's page. It holds no figure of the real trips.
        person: The data's column that names the person, for the page to name.
        force: Whether the page may replace a file that is not an unedited page of ours.

    Returns:
        The release's terms and its entry in the ledger. If the check fails, a `TrajsimError` says why.
    """
    folder = Path(folder)
    books = Ledger(ledger).describe()
    sha256 = checksum(existing_file(folder / "manifest.json"))
    entry = next((each for each in books.get("releases", []) if each["sha256"] == sha256), None)
    if not entry:
        raise TrajsimError(f"{ledger} has no release with the manifest in {folder}; do not pass the folder on.")
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    found = {each.name: each.is_file() and checksum(each) for each in folder.iterdir()}
    wanted = manifest["sha256"] | {"manifest.json": sha256}
    if faults := [
        f"{name} {'is missing' if name not in found else 'was added' if name not in wanted else 'was changed'}"
        for name in sorted({*found, *wanted})
        if found.get(name) != wanted.get(name)
    ]:
        raise TrajsimError(f"{folder} is not as it was released: {', '.join(faults)}; do not pass it on.")
    spent = Ledger(ledger).spent_at(manifest["delta"])
    figures = {
        "folder": str(folder),
        "files_checked": len(wanted),
        **{name: manifest[name] for name in ("unit", "epsilon", "delta", "period")},
        **{name: entry[name] for name in ("recipient", "time", "sha256")},
        "spent_in_all": spent,
        "releases_in_all": sum(each["state"] == "released" for each in books["releases"]),
        **caution(spent),
    }
    if html:
        if Path(html).resolve().is_relative_to(folder.resolve()):
            raise TrajsimError(f"{html} would change the partner's folder; put it elsewhere.")
        _write_page(html, figures, books, ledger, person, force=force)
    return Report(figures | ({"html": str(html)} if html else {}))


def _write_page(
    path: PathLike, figures: dict[str, Any], books: Report, ledger: PathLike, person: str | None, *, force: bool
) -> None:
    """Write the page of a release with these `figures` at `path`, by the `books` of its `ledger` and its `person`."""
    from trajsim.evaluation.page import answer, table, write_page  # it loads matplotlib

    unit, spent = figures["unit"], figures["spent_in_all"]
    source = {"@file": "in one file", "@sheet": "on one worksheet"}.get(person or "", f"with the same {person!r}")
    who = f"A person is all the rows {source}." if person else "A person is one id in the data's column for that."
    facts = {
        "Recipient": figures["recipient"],
        "Made": figures["time"],
        "Dates of the data": (figures["period"] or "not named, and not disclosed").replace("..", " to "),
        "This release": f"epsilon {figures['epsilon']:g}, delta {figures['delta']:g}",
        "All releases from this data": f"{figures['releases_in_all']}, with epsilon {spent:g} at that delta",
        "The ledger's limit": f"epsilon {books['budget']:g} at delta {books['delta']:g}",
        "SHA-256 of manifest.json": figures["sha256"],
    }
    opening = [
        "The folder holds made-up trips. They were drawn from counts of real ones, with random noise on every count.",
        f"Had any one {_SHORT[unit]} been left out of the data, the folder would have come out almost the same.",
        *caution(spent).values(),
    ]

    def section(title: str, *sentences: str) -> str:
        return f"<h2>{title}</h2><p>{escape(' '.join(sentences))}</p>"

    command = shlex.join(["trajsim", "ledger", str(ledger), "--check", figures["folder"]])
    body = [
        answer(opening),
        table(("The release", [["Folder", figures["folder"]], *map(list, facts.items())])),
        section(
            "The unit",
            f"The unit is what the release hides: {UNITS[unit]}.",
            *[f"{who} If those ids are of vehicles or devices, it is they that are hidden."] * (unit != "trip"),
        ),
        section(
            "The guarantee",
            "It is differential privacy, and it holds whatever else the recipient knows or learns later.",
            "Epsilon measures how much one unit can matter, so a smaller one protects more.",
            "Delta is the chance that this limit is passed. Releases add up, so the total is what counts.",
            meaning_of(spent),
        ),
        "<h2>What it does not cover</h2>",
        f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in [*not_covered(unit), *_OWNERS_PART])}</ul>",
        "<h2>How to check the folder</h2>",
        f"<p>Run this, and for a copy of the folder put its path at the end: <code>{escape(command)}</code></p>",
        "<p>It passes only if the ledger has the checksum of manifest.json, every file has the checksum that the "
        "manifest lists, and no other file is in the folder. Any program for SHA-256 can repeat that. "
        f"The folder's {figures['files_checked']} files passed when this page was written.</p>",
        '<p class="sign">Name, date and signature</p>',
    ]
    write_page(
        path, "A private release of trips, for the privacy officer", body, _STYLE, provenance=PUBLIC, force=force
    )
