"""What went into an analysis: its priors and its data."""

from runner.results.record import Record

# A data set of up to this many rows is small enough for a report to show as a table.
MAX_ROWS_SHOWN = 30


class PriorResult(Record, kw_only=True):
    """The prior of one parameter, or the joint prior of several."""

    written: str
    "The prior as in the spec."
    default: bool
    "Whether the spec left it out."
    proper: bool | None = None
    "Whether its total is finite."
    distribution: str = ""
    "What it comes to, in closed form."
    family: str = ""
    "Its family, if it is of one."
    arguments: dict[str, float] = {}
    "The family's arguments by name."


class DataReading(Record, kw_only=True):
    """How the rows of the data were read."""

    always_stored = (
        "files", "rows_read", "rows_filtered", "rows_dropped", "rows_used", "where", "columns"
    )  # fmt: skip

    files: list[str] = []
    "The files, by their paths from the spec."
    rows_read: int = 0
    "Rows that were not blank."
    rows_filtered: int = 0
    "Rows that `where` left out."
    rows_dropped: int = 0
    "Rows dropped for a missing cell."
    rows_used: int = 0
    "Rows that remain."
    where: str | None = None
    "The filter as written, or null."
    columns: dict[str, str] = {}
    "The column that each role names."
    computed: dict[str, str] = {}
    "The expression of each column under `columns`."
    success: str | None = None
    "The outcome that counts as a success."
    counted_as_failure: list[str] | None = None
    "The other outcomes that occur."


class SampleStatistics(Record, kw_only=True):
    """The size, mean and standard deviation of one sample."""

    label: str = ""
    "Its group."
    n: float
    "Its size."
    mean: float
    "Its mean."
    sd: float
    "Its standard deviation."


class UnitsResult(Record, kw_only=True):
    """The units that are independent of each other, where rows need not be."""

    column: str | None
    "The column that names them. It is empty for a list in the spec, and null if each row is one."
    count: int
    "How many there are."
    shared: int = 0
    "How many of them are in two groups or more."
    reduce: str = ""
    "How each unit's rows were made into one."
    items: int | None = None
    "With `paired_by`, how many items there are. Each item's rows in a group were averaged."
    per: str = ""
    "The column by whose total the total of the values is divided."
    adjusted_for: list[str] = []
    "The columns of `adjust_for`."


class DataResult(Record, kw_only=True):
    """What the data come to."""

    totals: dict[str, float]
    "The data's totals, such as successes and trials. An effect has t, df, d, and n or n1 and n2."
    rows: int | None = None
    "How many rows were pooled."
    reading: DataReading | None = None
    "How the rows were read."
    units: UnitsResult | None = None
    "The independent units, where the spec names them or the analysis needs them."
    samples: list[SampleStatistics] = []
    "For an effect, each sample where it is known."
    minus: str = ""
    "What one sample is tested against."
    paired: bool = False
    "Whether the data are differences within pairs."
    subtracted: list[str] = []
    "Where `minus` pairs the values, the names of the two sides: the first minus the second."


class RawData(Record, kw_only=True):
    """Observations for the report to show. They are never compared between results."""

    values: dict[str, list[float]] = {}
    """Each group's measurements in rising order, or an even sample of many. The label is empty
    where there are no groups. Of pairs, these are the differences."""
    rows: dict[str, list[float | str]] = {}
    "Of a data set with few rows, each column that the model uses."


class GroupsResult(Record, kw_only=True):
    """The groups or categories of the data. The table `ID` lists them all."""

    count: int
    "How many there are."
    parameters: list[str]
    "The parameters that each has."
    totals: dict[str, dict[str, float]]
    """Each listed group's data, by label. Past 1,000 groups, those listed are the 20 lowest, the
    20 highest, an even spread between, and any that a question names."""
