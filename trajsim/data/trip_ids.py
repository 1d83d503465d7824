"""Where a trip id recurs, as the pieces of a cut trip do, the later ones get #2, #3 and so on."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def numbered_ids(ids: pa.Array | pa.ChunkedArray) -> set[str]:
    """Give those of `ids` that already end in a number such as #2. No other trip may be given one of them."""
    distinct = ids.unique().cast(pa.string())
    return set(distinct.filter(pc.match_substring_regex(distinct, r"#\d+$")).to_pylist())


def distinct_ids(ids: pa.StringArray) -> pa.StringArray:
    """Give `ids` with each repeat numbered."""
    return DistinctIds(numbered_ids(ids)).of(ids)


class DistinctIds:
    """Numbers the repeats in a stream of batches of ids, and never makes an id that is `taken`.

    Of the earlier batches' ids only the very last may recur.
    """

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._last = dict[str, int]()  # the last id so far, and the number that it has reached

    def of(self, ids: pa.StringArray) -> pa.StringArray:
        """Give the next batch of `ids` with each repeat numbered."""
        if not len(ids):
            return ids
        seen = Counter(self._last)
        last = ids[-1].as_py()
        codes = pc.dictionary_encode(ids).indices.to_numpy()
        recurs = np.bincount(codes)[codes] > 1
        recurs[0] |= ids[0].as_py() in seen
        names = ids.filter(recurs).to_pylist()
        for row, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name}#{seen[name]}" in self._taken:
                    seen[name] += 1
                names[row] = f"{name}#{seen[name]}"
        ids = pc.replace_with_mask(ids, pa.array(recurs), pa.array(names, ids.type))
        self._last = {last: max(seen[last], 1)}
        return ids
