"""From a spec's `parameters`, `derived`, `likelihood` and `data` to the parts of a model."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from runner.core.arrays import Array, Values
from runner.core.errors import SpecError, clip, nearest, refusal, suggest
from runner.core.parameter import Dimension, Element, parameter_of
from runner.data import Categorical, Reading
from runner.data.spelling import Spelling
from runner.distributions import Known, read_distribution
from runner.kinds.context import Context
from runner.kinds.model import inputs
from runner.kinds.model.forms import Censoring, Form, Point, read_form, substituted
from runner.kinds.model.indices import Index, by_label, codes_key, codes_of
from runner.kinds.model.inputs import STEP
from runner.kinds.model.lines import Line
from runner.kinds.model.namespace import RESERVED, Namespace, check_no_prior_in
from runner.kinds.model.parts import Parts, Prior
from runner.kinds.priors import read_prior
from runner.language import Binary, Call, Expr, Name, Number, names_in, rewrite
from runner.spec.nodes import MAX_COUNT, Node

# Past this, the draws take gigabytes.
MAX_PARAMETERS = 20_000


# A line of the likelihood: its node, the data name left of `~`, and the distribution.
type Relation = tuple[Node, str, Form]


class Reader(Namespace):
    """Reads the settings of one `model`, and reports all of their problems at once."""

    def __init__(self, settings: Node, context: Context) -> None:
        super().__init__(settings)
        self.context = context
        # The columns that index a parameter.
        self.columns: dict[str, Categorical] = {}

    def read(self) -> Parts:
        """The model's parts, with derived names written out."""
        self.define()
        relations: list[Relation] = []
        priors = {}
        for node in self.settings["likelihood"].each() if "likelihood" in self.settings else ():
            with self.problems.collecting(node.position):
                relations.append((node, *self._relation(node)))
        for name, key in self.keys.items():
            node = self.settings["parameters"][key]
            with self.problems.collecting(node.position):
                priors[name] = self._prior(name, node)
        with self.problems.collecting(self.data.position if self.data else None):
            values, steps, reading = self._values(relations, priors)
        self.problems.raise_any()
        indices = self._indices(priors, values)
        lines = []
        for node, name, form in relations if self.data else ():
            with self.problems.collecting(node.position):
                lines.append(self._line(node, name, form, values))
        self.problems.raise_any()
        constants = {name: Number(float(x)) for name, x in values.items() if not x.ndim}
        trees = {name: substituted(self.derived[name], constants) for name in self.definitions}
        single = {*self.parameters, *(use for use in self.uses if use.label not in self.columns)}
        reported = {k: t for k, t in trees.items() if set(names_in(t)) <= single}
        written = {name: node.text.strip() for name, node in self.definitions.items()}
        return Parts(priors, reported, written, lines, reading, steps, indices)

    def _indices(self, priors: Mapping[str, Prior], values: dict[str, Array]) -> dict[str, Index]:
        """Return each indexed parameter's labels, and add to `values` the element of each row."""
        settings, found = self.settings["parameters"], {}
        dimensions = {name: Dimension(name, each.levels) for name, each in self.columns.items()}
        sizes = {name: len(dimensions[column].labels) for name, column in self.indexed.items()}
        if (count := sum(sizes.get(name, 1) for name in self.parameters)) > MAX_PARAMETERS:
            raise settings.key(self.keys[max(sizes, key=sizes.__getitem__)]).refusal(
                f"{count:,} parameters are past the limit of {MAX_PARAMETERS:,}.",
                "Check that the index names groups, or keep fewer of them with `where`.",
            )
        for use, node in self.uses.items():
            with self.problems.collecting(node.position):
                dimension = dimensions[self.indexed[use.parameter]]
                values[codes_key(use)] = codes_of(use, dimension, self.columns)
        self.problems.raise_any()
        for name, column in self.indexed.items():
            form = priors[name].value
            with self.problems.collecting(settings[self.keys[name]].position):
                keys = self._data_names(form) if isinstance(form, Form) else {}
                data = {
                    key: by_label(use, values[key], column, self.columns[column])
                    for use, key in keys.items()
                }
                found[name] = Index(dimensions[column], data)
        return found

    def _data_names(self, form: Form) -> dict[str, str]:
        """Return each name in a form that needs data, with the key of those data."""
        names = (name for tree in form.expressions() for name in names_in(tree))
        return {
            name: codes_key(name) if name in self.uses else name
            for name in names
            if name not in self.keys
        }

    def _relation(self, node: Node) -> tuple[str, Form]:
        tree = node.expression(relation=True)
        if not (isinstance(tree, Binary) and tree.operator == "~"):
            raise refusal(
                f"`{clip(node.text)}` is not a likelihood: it has no `~`.",
                "Write a data name, `~` and a distribution: `y ~ normal(mu, sigma)`.",
            )
        left = self.written_out(node, tree.left)
        defined = isinstance(tree.left, Name) and tree.left.key in self.definitions
        if (
            defined
            or not isinstance(left, Name)
            or parameter_of(left.key) in (*self.parameters, *RESERVED)
        ):
            raise refusal(
                f"`{clip(tree.left.source)}` is on the left of `~`, but is not a data name.",
                "Put a name from `data` there. A parameter's prior goes under `parameters`; for "
                "`log(y) ~ normal(...)` write `y ~ lognormal(...)`.",
            )
        form = read_form(self.written_out(node, tree.right), in_likelihood=True)
        check_no_prior_in(node, form.expressions())
        flags = form.arguments if isinstance(form, Censoring) else ()
        if any(parameter_of(name) in self.parameters for flag in flags for name in names_in(flag)):
            mend = "Give `right` or `left` a data name, or a condition on the data."
            raise refusal("Which rows are censored can't depend on a parameter.", mend)
        return left.key, form

    def _prior(self, name: str, node: Node) -> Prior:
        if node.text.strip() == "jeffreys":
            raise refusal(
                "`jeffreys` depends on the likelihood, so a `model` does not have it.",
                "Write the prior out: `beta(0.5, 0.5)` for a proportion. For a scale, give "
                "`log_sigma` the prior `flat` and derive `sigma: exp(log_sigma)`.",
            )
        before = dict(self.used)
        tree = self.written_out(node, node.expression())
        if name not in self.indexed:
            self.used = before
        names = [each for each in _names_outside_posterior(tree) if each not in RESERVED]
        if not names:
            stated = read_prior(node, "", name, (-np.inf, np.inf), self.context, "model")
            return Prior(stated.written, stated.value)
        above, constants = self.parameters[: self.parameters.index(name)], {}
        read_form(tree, in_likelihood=False)
        for each in names:
            if self.data and each in self.inline and not self.data[each].is_list:
                constants[each] = Number(
                    float(inputs.read_inline(each, self.data[each], Spelling(self.data)))
                )
            elif each in self.uses and name not in self.indexed:
                raise refusal(
                    f"The prior of `{name}` uses `{clip(each)}`, but `{name}` has no index.",
                    f"Give `{name}` an index too, or use only parameters that have none.",
                )
            elif parameter_of(each) not in above and not (
                name in self.indexed and each in self.used
            ):
                raise self._misplaced(name, parameter_of(each), above)
        tree = substituted(tree, constants)
        parents = tuple(each for each in above if each in map(parameter_of, names))
        if set(names) <= constants.keys():
            return Prior(node.text.strip(), read_distribution(tree, Known()))
        form = read_form(tree, in_likelihood=False)
        if any(isinstance(each, Point) and names_in(each.arguments[0]) for each in form.forms()):
            mend = f"Give `point` a number, or move `{name}` to `derived`."
            raise refusal(f"The prior of `{name}` has a `point` at another parameter.", mend)
        return Prior(node.text.strip(), form, parents)

    def _misplaced(self, name: str, used: str, above: list[str]) -> SpecError:
        if used in self.parameters:
            return refusal(
                f"The prior of `{name}` uses `{used}`, which is not declared above it.",
                "A prior may use only the parameters above it: change their order.",
            )
        if used in self.inline:
            cause = f"The prior of `{name}` uses the list `{clip(used)}`."
            return refusal(cause, "Use numbers, and the parameters above it.")
        mend = suggest(used, above) if above else "Write a number in its place."
        return refusal(f"There is no parameter `{clip(used)}` above `{name}`.", mend)

    def _values(
        self, relations: list[Relation], priors: dict[str, Prior]
    ) -> tuple[dict[str, Array], Sequence[str | float], Reading]:
        """Read the data, and put names in place of the comparisons of text in `relations`."""
        if self.data is None:
            # Without data, the likelihood's other names are those of data still to come.
            for name, node in self.used.items() if not relations else ():
                self.problems.add(*self._unknown(name, []), node.position)
            self._check_indices([])
            return {}, (), Reading()
        labels = dict.fromkeys([*self.indexed.values(), *(use.label for use in self.uses)])
        given = inputs.ModelInputs(self.data, [*{**self.used, **labels}], self.context.files)
        lists = [name for name in self.inline if self.data[name].is_list]
        self._check_indices([*given.header, *given.samples, *lists])
        for name, node in self.used.items():
            if name not in self.inline and name not in given.samples:
                self.problems.add(*self._unknown(name, given.header), node.position)
        named = given.with_comparisons_named
        relations[:] = [(node, name, form.changed(named)) for node, name, form in relations]
        self.derived = {name: named(tree) for name, tree in self.derived.items()}
        forms = [form for *_, form in relations]
        for name, prior in priors.items():
            if name in self.indexed and isinstance(prior.value, Form):
                forms.append(prior.value.changed(named))
                priors[name] = Prior(prior.written, forms[-1], prior.parents)
        trees = [*self.derived.values(), *(tree for form in forms for tree in form.expressions())]
        names = [name for _, name, _ in relations] + [n for t in trees for n in names_in(t)]
        flags = set(inputs.flags_in([(name, form) for _, name, form in relations]))
        columns = [name for name in labels if name in given.samples or name in lists]
        found = given.read(dict.fromkeys(names), flags, columns, self.problems)
        self.columns = given.indices
        return found

    def _check_indices(self, columns: Sequence[str]) -> None:
        for name, column in self.indexed.items():
            if column not in columns:
                mend = f"Give `data` a `file` with that column, or a list `{clip(column)}`."
                if known := list(dict.fromkeys(columns)):
                    mend = suggest(column, known)
                    if not nearest(column, known):
                        mend += f" Or add a list `{clip(column)}` to `data`, with each row's label."
                self.problems.add(
                    f"There is no column `{clip(column)}` to index `{name}` by.",
                    mend,
                    self.settings["parameters"].key(self.keys[name]).position,
                )

    def _unknown(self, name: str, header: Collection[str]) -> tuple[str, str]:
        known = [*self.parameters, *self.definitions, *self.inline, *header]
        mend = suggest(name, known)
        if isinstance(name, Element) and name.parameter in (*self.inline, *header):
            mend = f"Write `{clip(name.parameter)}`: a list or a column gives each row's own value."
        elif not nearest(name, known):
            mend = f"Add it to `parameters` or `data`. Or: {mend[0].lower()}{mend[1:]}"
        what = "column or parameter" if header else "parameter or data name"
        return f"There is no {what} `{clip(name)}`.", mend

    def _line(self, node: Node, observed: str, form: Form, values: Values) -> Line:
        data = {name: values[name] for name in (observed, *self._data_names(form).values())}
        if form.discrete and np.any(np.abs(data[observed]) > MAX_COUNT):
            cause = f"`{clip(observed)}` is past the limit of 1e15 on a count."
            raise refusal(cause, "Check the number, or give it a continuous distribution.")
        lists = {name: x for name, x in data.items() if np.ndim(x)}
        for name, x in lists.items():
            first, size = next((key, each.size) for key, each in lists.items())
            if x.size != size:
                raise refusal(
                    f"This line's lists differ in length: `{clip(first.lstrip('#'))}` has "
                    f"{size:,} entries and `{clip(name.lstrip('#'))}` {x.size:,}.",
                    "Give each list one entry for each row, or give one number for all rows.",
                )
        if STEP in values and any(x.size == values[STEP].size for x in lists.values()):
            data[STEP] = values[STEP]
        return Line(node.text.strip(), node.position, observed, form, data)


def _names_outside_posterior(tree: Expr) -> list[str]:
    def blank(node: Expr) -> Expr | None:
        return Number(0) if isinstance(node, Call) and node.function == "posterior" else None

    return names_in(rewrite(tree, blank))
