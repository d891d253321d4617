"""Finding, from a sample of a file's rows, the unused columns that look like ids and repeat."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from runner.data.files import Files
from runner.data.formats.base import MAX_UNUSED_COLUMNS, TableFile
from runner.data.formats.header import columns_called
from runner.data.ordering import natural_order
from runner.data.table import Categorical

# A column is an id by name if its last word, or the one before `no` or the like, is one of these.
_ID_NAME = re.compile(
    r"(?:^|_)(?:\w{0,2}id|uuid|guid|(?:user|subj|subject|participant|patient|person|respondent|"
    r"customer|client|visitor|member|player|student|worker|rater|annotator|speaker|author|account|"
    r"session|device|cookie|household|family|school|class|classroom|clinic|hospital|site|store|"
    r"cluster|unit|animal|mouse|rat|litter|cage|question|item|problem|prompt|task|document|doc|"
    r"conversation|email)_?(?:id|no|nr|num|number|name|key|code|hash|idx|index)?)$"
)
# Words that only happen to end in `id`.
_NOT_IDS = re.compile(r"(?:^|_)(?:paid|bid|acid|void|grid|mid|kid|aid|did|laid|said)$")
# A code such as `u123`, `S-07` or a UUID: one word with a letter, which is not a number or a time.
_CODE = re.compile(r"(?=.*[0-9])(?![0-9]+e[-+]?[0-9]+$)(?=.*[a-zA-Z])[\w@-]+")
_DECIMAL = re.compile(r"[-+]?[0-9]*[.,][0-9]*[1-9][0-9]*(?:e[-+]?[0-9]+)?")
# Fewer values than these are categories: for a column that is named as an id, and for any other.
_MIN_NAMED, _MIN_UNNAMED = 4, 20
# Nearly all of the repeated values must keep to one group, as assigned units do.
_NESTED = 0.95
# So many texts show what a column holds.
_TEXTS_SEEN = 200


def repeating_ids(
    source: TableFile, is_alone: bool, used: Collection[str], by: str, files: Files
) -> list[str]:
    """The names of the columns, other than those `used`, that may name a unit with several rows.

    An id is known by its name, by values that are codes, or by values that each keep to one
    group of the column `by`. Unless the file `is_alone`, any id may repeat in the other files.
    """
    header = source.header
    taken = {at for name in used for at in columns_called(name, header)}
    places = [at for at, name in enumerate(header) if name and at not in taken]
    places.sort(key=lambda at: not _is_named(header[at]))
    if not (places := places[:MAX_UNUSED_COLUMNS]):
        return []
    groups = columns_called(by, header)[:1] if by else []
    cells = files.first_batch(source, (*places, *groups)).cells
    ids = [
        at
        for at in places
        if len(columns_called(header[at], header)) == 1
        and _is_id(header[at], cells[at], cells[groups[0]] if groups else None, source.is_small)
    ]
    distinct = [at for at in ids if len(cells[at].levels) == len(cells[at].codes)]
    if not is_alone:
        distinct = []
    if distinct and not source.is_small:
        probes = source.probed(distinct)
        distinct = [
            at for at in distinct if not _may_repeat(cells[at], [each[at] for each in probes])
        ]
    return [header[at] for at in ids if at not in distinct]


def _is_named(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower().strip("_")
    return bool(_ID_NAME.search(words)) and not _NOT_IDS.search(words)


def _is_id(name: str, cells: Categorical, groups: Categorical | None, is_whole: bool) -> bool:
    texts = [text for text in cells.levels[:_TEXTS_SEEN] if text]
    if any(map(_DECIMAL.fullmatch, texts)):
        return False
    if _is_named(name):
        # The first rows of a large file may be those of one or two units.
        return len(texts) >= _MIN_NAMED or not is_whole
    if len(texts) < _MIN_UNNAMED:
        return False
    if all(map(_CODE.fullmatch, texts)):
        return True
    if groups is None or len(groups.levels) < 2:
        return False
    repeats = np.bincount(cells.codes) > 1
    pairs = np.unique(cells.codes.astype(np.int64) * len(groups.levels) + groups.codes)
    is_nested = np.bincount(pairs // len(groups.levels))[repeats] == 1
    if len(is_nested) < _MIN_UNNAMED or is_nested.mean() < _NESTED:
        return False
    # Groups that are bands of this column, as of age, take turns only once along it.
    owner = np.zeros(len(cells.levels), int)
    owner[cells.codes] = groups.codes
    return int(np.count_nonzero(np.diff(owner[natural_order(cells.levels)]))) > 2 * len(
        groups.levels
    )


def _may_repeat(first: Categorical, later: list[Categorical]) -> bool:
    """Whether a value repeats in the sample, or values that began in order start again."""
    texts = [text for each in (first, *later) for text in each.levels]
    if len(set(texts)) < sum(len(each.codes) for each in (first, *later)):
        return True
    # Numbers rise by length and then by text. Codes may rise by text alone.
    rising = max(_run(texts), _run(list(zip(map(len, texts), texts, strict=True))))
    return len(first.levels) <= rising < len(texts)


def _run[T: (str, tuple[int, str])](keys: Sequence[T]) -> int:
    """How many keys rise from the start."""
    return next((at for at, (a, b) in enumerate(pairwise(keys), 1) if a >= b), len(keys))
