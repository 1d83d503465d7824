"""Users' text as SUMO ids, and as XML."""

import re

# What SUMO or XML forbids, and a percent sign that would otherwise read as an encoding.
FORBIDDEN = "[\\x00-\\x20\\x7f|\\\\'\";,<>&\ufffe\uffff]|%[0-9A-Fa-f]{2}"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _encoded(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0][0].encode()) + found[0][1:]


def legal_vehicle_id(text: str) -> str:
    """With the characters that SUMO forbids percent-encoded. Different texts stay different."""
    return re.sub(FORBIDDEN, _encoded, text)


def legal_id(text: str) -> str:
    """The same for an edge or a junction, for which a leading colon and some more characters are taken."""
    return re.sub(f"{FORBIDDEN}|^:|[*!?]", _encoded, text)


def xml_text(text: str) -> str:
    """Without the control characters that XML can't hold."""
    return _NOT_XML.sub("\ufffd", text)
