"""Build a batch of lines in Arrow, with no Python object per trip."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim import Floats, Ints


def joined(*pieces: pa.Array | str) -> pa.StringArray:
    """Row by row, the pieces end to end."""
    return pc.binary_join_element_wise(*pieces, "")


def listed(items: pa.StringArray, offsets: Ints, separator: str) -> pa.StringArray:
    """Each row's items as one text."""
    return pc.binary_join(pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), items), separator)


def decimals(values: Floats, places: int) -> pa.StringArray:
    """Numbers with a fixed number of decimal places, never in exponent form."""
    whole, fraction = np.divmod(np.rint(np.abs(values.astype(float)) * 10**places).astype(np.int64), 10**places)
    digits = pc.ascii_lpad(pa.array(fraction).cast(pa.string()), places, "0")
    return joined(pc.if_else(values < 0, "-", ""), pa.array(whole).cast(pa.string()), ".", digits)


def mended(texts: pa.StringArray, trouble: str, mend: Callable[[str], str]) -> pa.StringArray:
    """`mend` applied to the few texts in which the regular expression `trouble` finds something."""
    odd = pc.match_substring_regex(texts, trouble).fill_null(False)
    if not odd.true_count:
        return texts
    return pc.replace_with_mask(texts, odd, pa.array(map(mend, texts.filter(odd).to_pylist()), pa.string()))


def write_all(file: BinaryIO, lines: pa.StringArray, separator: str = "") -> None:
    file.write(listed(lines, np.array([0, len(lines)]), separator)[0].as_buffer())
