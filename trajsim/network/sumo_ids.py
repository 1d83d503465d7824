"""Make users' text fit for SUMO ids and for XML."""

import re

# What SUMO or XML forbids, and a percent sign that would otherwise read as an encoding.
FORBIDDEN = "[\\x00-\\x20\\x7f|\\\\'\";,<>&\ufffe\uffff]|%[0-9A-Fa-f]{2}"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _encoded(found: re.Match[str]) -> str:
    """Percent-encode the first character of a match, and keep the rest."""
    return "".join(f"%{byte:02X}" for byte in found[0][0].encode()) + found[0][1:]


def legal_vehicle_id(text: str) -> str:
    """Give `text` with the characters that SUMO forbids in ids percent-encoded. Different texts stay different."""
    return re.sub(FORBIDDEN, _encoded, text)


def legal_id(text: str) -> str:
    """Give `text` as the id of an edge or a junction.

    It is encoded as by `legal_vehicle_id`, and so are a leading colon and `*`, `!` and `?`, which SUMO reserves there.
    """
    return re.sub(f"{FORBIDDEN}|^:|[*!?]", _encoded, text)


def xml_text(text: str) -> str:
    """Give `text` with U+FFFD in place of each control character that XML can't hold."""
    return _NOT_XML.sub("\ufffd", text)
