"""The rows of all the files that a request names, with the checks that span those files."""

from collections.abc import Iterator

from runner.core.errors import clip
from runner.data.computed import header_names
from runner.data.expressions import columns_in
from runner.data.file_scan import ARITHMETIC, FileScan
from runner.data.files import Files, reading
from runner.data.formats.base import TableFile
from runner.data.layouts import Cell, TableRequest
from runner.data.ledger import Ledger
from runner.data.spelling import ALIKE, Spelling, twins
from runner.data.table import DataTable


def file_batches(request: TableRequest, ledger: Ledger, files: Files) -> Iterator[DataTable]:
    """The batches of every file that the request's `file` names."""
    data, scans = request.data, []
    for name, entry in files.named(data["file"]).items():
        with reading(name, entry):
            scans.append(FileScan(request, open_table(request, name, files), ledger, files))
            yield from scans[-1].batches()
        ledger.files.append(name)
    unmet = [scan.filter.unmet() if scan.filter else {} for scan in scans]
    never = {said: mend for said, mend in unmet[0].items() if all(said in each for each in unmet)}
    if not any(scan.has_used for scan in scans):
        if any(scan.has_dropped for scan in scans):
            raise data["file"].refusal(
                "Every row has a missing value in a column that the analysis uses, so `missing: "
                "drop` leaves no rows.",
                "Check that `data` names the right columns.",
            )
        said, mend = next(iter(never.items()), ("", "Loosen the condition."))
        raise data["where"].refusal(f"`where` leaves no rows. {said}".strip(), mend)
    if "where" in data:
        ledger.conditions.append(data["where"].text)
        ledger.notes += never
    unnamed = [scan.reader.unmet() for scan in scans]
    ledger.notes += [said for said in unnamed[0] if all(said in each for each in unnamed)]
    ledger.computed |= {name: node.text for name, node in scans[0].reader.definitions.items()}
    if skipped := sorted(scans[0].source.skipped):
        rows = clip(", ".join(map(str, skipped)))
        ledger.notes.append(f"`skip_rows` leaves out row{'s' * (len(skipped) > 1)} {rows}.")
    for key in scans[0].labels_seen if not Spelling(data).exact else ():
        _refuse_twins(key, scans)


def open_table(request: TableRequest, name: str, files: Files) -> TableFile:
    """One of the request's files, with the header that holds the columns that it names."""
    data, names = request.data, list(request.columns.values())
    for key, cell in request.cells.items():
        if key in request.columns:
            continue
        if data[key].is_list or data[key].is_mapping:
            raise data[key].refusal(
                f"With `file`, `{key}` names one column.",
                "Give the column's name, or remove `file` and write all the data here.",
            )
        if cell.is_text or cell is Cell.ID or not ARITHMETIC.fullmatch(data[key].text):
            names.append(data[key].text)
    if "where" in data:
        names += columns_in(data["where"].expression())
    return files.open(name, data, header_names(names, data))


def _refuse_twins(key: str, scans: list[FileScan]) -> None:
    owners = {label: scan for scan in scans for label in scan.labels_seen[key]}
    if pair := twins(list(owners)):
        scan = owners[pair[1]]
        with reading(scan.source.name, scan.request.data["file"]):
            raise scan.source.refusal(
                scan.reader.rows_with(scan.places[key], pair[1])[0],
                scan.places[key],
                f"the labels `{clip(pair[0])}` and `{clip(pair[1])}` {ALIKE}.",
                "Spell them alike in the file, or add `exact_labels: true` if they truly differ.",
            )
