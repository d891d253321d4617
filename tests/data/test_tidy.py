"""Array arithmetic splits a chunk as Python's CSV reader does, or else declines it."""

import csv
import io
import random
import re
from collections import Counter

import numpy as np
import pytest

from runner.data.formats import engine, tidy
from runner.data.formats.base import Projection
from runner.data.formats.words import id_numbers

LABELS = ["A", " B ", "", "control", "treatment", "é東", "a label of over sixteen bytes", "007"]
NUMBERS = [
    "0",
    "-0",
    "-12",
    "007",
    "1.5",
    "-0.25",
    "2,5",
    "",
    "NA",
    "1.",
    ".5",
    "-",
    "1.2.3",
    "1e3",
]
NUMBERS += [" 7", "+7", "1-2", "999999999999999", "1234567.1234567", "1234567890123456", "1:2"]
FAULTS = ["\n", ";", '"', '""', ' "', "\r", "\0", ";;;\n"]
PROJECTIONS = [
    Projection((0, 1, 3), merged=True),
    Projection((2,), merged=True),
    Projection((0, 1, 2, 3)),
    Projection((1, 3), cast=((1, "."), (3, ","))),
    Projection((0, 3), cast=((3, None),)),
    Projection((0, 1, 2, 3), cast=((3, "."),), ids=(1,)),
]


def rows_of(batch, projection):
    """Each row as often as it counts, with a number in place of any text that was parsed."""

    def cell(at, row):
        number = batch.numbers[at][row] if at in batch.numbers else np.nan
        return batch.cells[at].text(row) if np.isnan(number) else number.hex()

    rows = [tuple(cell(at, row) for at in projection.columns) for row in range(len(batch.weights))]
    return [row for row, n in zip(rows, batch.weights, strict=True) for _ in range(int(n))]


def expected_rows(text, projection):
    def cell(at, text):
        mark = dict(projection.cast).get(at, False)
        pattern = "-?[0-9]+" + (rf"(\{mark}[0-9]+)?" if mark else "")
        if at in projection.ids:
            is_plain = re.fullmatch("[!-~](.*[!-~])?", text)
            return id_numbers([text])[0].hex() if is_plain else text.strip()
        if mark is False:
            return text.strip()
        is_plain = re.fullmatch(pattern, text) and len(text.lstrip("-")) <= 15
        return float(text.replace(",", ".")).hex() if is_plain else text.strip()

    rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=";", strict=True))
    assert all(len(row) == 4 and "".join(row).strip() for row in rows)
    return [tuple(cell(at, row[at]) for at in projection.columns) for row in rows]


@pytest.mark.parametrize("projection", PROJECTIONS)
def test_a_chunk_that_is_taken_has_the_rows_that_python_reads(projection):
    rng, taken = random.Random(1), Counter()
    for _ in range(400):
        quotes, end = rng.choice([0, 0, 0.5, 1]), rng.choice(["\n", "\r\n"])
        rows = [list(map(rng.choice, [LABELS, NUMBERS] * 2)) for _ in range(rng.randint(1, 6))]
        cells = [[f'"{x}"' if rng.random() < quotes else x for x in row] for row in rows]
        text = "".join(";".join(row) + end for row in cells)
        if is_damaged := rng.random() < 0.5:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(FAULTS) + text[at + rng.randrange(2) :]
        batch = tidy.read(text.encode(), ";", 4, projection)
        taken[is_damaged] += batch is not None
        if batch is None:
            blank = any(not any(row[at] for at in projection.columns) for row in rows)
            assert is_damaged or blank, text
            continue
        arranged = sorted if projection.merged or projection.ids else list
        assert arranged(rows_of(batch, projection)) == arranged(expected_rows(text, projection))
    assert taken[False] > 100 and taken[True] > 0


def test_decimals_are_rounded_as_float_rounds_them():
    rng = np.random.default_rng(2)
    sizes, places = rng.integers(1, 15, 20_000), rng.random(20_000)
    digits = [f"{rng.integers(10**size):0{size}}" for size in sizes.tolist()]
    cuts = (1 + places * sizes).astype(int)
    texts = [f"-{x[:at]}.{x[at:]}".rstrip(".") for x, at in zip(digits, cuts, strict=True)]
    content = "".join(f"{text}\n" for text in texts).encode()
    batch = tidy.read(content, ",", 1, Projection((0,), cast=((0, "."),)))
    assert batch.numbers[0].tolist() == list(map(float, texts))


def test_labels_that_share_a_slot_of_the_hash_table_stay_apart():
    labels = [f"visitor-{n}" for n in np.random.default_rng(3).integers(0, 60_000, 100_000)]
    content = "".join(f"{label}\n" for label in labels).encode()
    batch = tidy.read(content, ",", 1, Projection((0,), merged=True))
    counts = {batch.cells[0].text(row): n for row, n in enumerate(batch.weights)}
    assert counts == Counter(labels)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_ordinary_export_needs_no_engine(desk, in_pieces, monkeypatch, end):
    monkeypatch.setattr(engine, "query", None)
    rows = [f'{n},"{["control", "treatment"][n % 2]}",{n % 3 == 0},{n / 8}' for n in range(600)]
    desk.save(end.join(["user,arm,won,spend", *rows]))
    sums = desk.sums("file: d.csv, by: arm, outcome: won")
    assert sums == {"control": (100, 300), "treatment": (100, 300)}
    assert desk.read("file: d.csv, value: spend").totals.sums["mean"] == pytest.approx(599 / 16)


def test_a_whole_id_is_itself_and_any_other_has_a_hash_of_its_own():
    assert id_numbers(["0", "7", "999999999999999"]).tolist() == [0, 7, 999999999999999]
    texts = ["", "-7", "07", "7.0", "\0a", "a", "é", "1" * 16, "x" * 128, "x" * 129, "x" * 130]
    texts += ["a" * 8 + "b" * 8, "b" * 8 + "a" * 8]
    numbers = id_numbers(texts)
    assert (numbers < 0).all() and len(set(numbers)) == len(texts)
    assert numbers.tolist() == [id_numbers([text])[0] for text in texts]


@pytest.mark.parametrize("form", ["u{0}", "user-{0:012}", "{1:08}-{2:07}", "s{2}@site-{1}.example"])
def test_hashes_of_regular_ids_collide_no_more_than_random_ones(form):
    size, bits = 50_000, 24
    numbers = id_numbers([form.format(n, n % 250, n // 250) for n in range(size)])
    hashes = (-1 - numbers).astype(np.int64)
    assert len(set(hashes.tolist())) == size
    expected = size**2 / 2 / 2**bits
    for part in (hashes % 2**bits, hashes >> 52 - bits):
        assert size - len(set(part.tolist())) < expected + 5 * expected**0.5
