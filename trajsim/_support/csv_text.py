"""Text as the cells of a CSV file that a spreadsheet may open."""

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^-\d+(#\d+)?$"
_IDS = r"^-[\w#.:-]+(( | \+ )[\w#.:-]+)*$"  # without brackets or a bar, these can call nothing


def csv_cells(column: pa.Array, *, are_ids: bool = False) -> pa.StringArray:
    """Spell a `column` as CSV cells. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    If the cells `are_ids` of edges or zones, plain ones such as -e0 stay as they are, so that scripts can join on them.
    """
    if pa.types.is_floating(column.type):
        return pc.round(column.cast(pa.float64()), 3).cast(pa.string()).fill_null("")
    text = column.cast(pa.string()).fill_null("")
    is_harmless = pc.match_substring_regex(text, _IDS if are_ids else _NUMBER)
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), is_harmless)
    text = pc.binary_join_element_wise(pc.if_else(is_formula, "'", ""), text, "")
    # A spreadsheet set to semicolons or tabs would split there, so those are quoted too.
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
