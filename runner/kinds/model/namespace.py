"""The names that a custom model declares, and its expressions with derived names written out."""

from collections.abc import Iterable
from itertools import islice

from runner.core.errors import Problem, Problems, SpecError, clip, located
from runner.core.parameter import Element
from runner.kinds.model import inputs
from runner.kinds.model.indices import declared
from runner.language import (
    Call,
    Expr,
    Name,
    check_calls,
    children,
    label_of,
    names_in,
    rewrite,
    walk,
)
from runner.language.parser import MAX_HEIGHT, MAX_NESTING
from runner.language.syntax import KEYWORDS
from runner.spec.nodes import Node

# The sampler keeps the covariance of all the scalars, and works on each of them separately.
_MAX_SCALARS = 500
# Derived names inside one another can double an expression at each level.
_MAX_NODES = 20_000
_FEWER_NAMES = "Define fewer derived quantities in terms of one another."
RESERVED = (*KEYWORDS, "flat", "jeffreys")


class TooDeep(SpecError):
    """A `derived` quantity is past a limit on its size, once the names in it are written out."""


class Namespace:
    """A model's parameters, derived quantities and data names, and where each is first used."""

    def __init__(self, settings: Node) -> None:
        self.settings, self.problems = settings, Problems()
        self.data = settings.get("data")
        split = {key: declared(key) for key in settings["parameters"].value}
        self.parameters = [name for name, _ in split.values()]
        # Each parameter's key in the spec, and the column of each that has an index.
        self.keys = {name: key for key, (name, _) in split.items()}
        self.indexed = {name: column for name, column in split.values() if column is not None}
        # Where each `name[column]` or `name[label]` is first used.
        self.uses: dict[Element, Node] = {}
        self.inline = inputs.inline_names(self.data)
        self.definitions = dict(settings["derived"].items()) if "derived" in settings else {}
        self.derived: dict[str, Expr] = {}
        # Where each name that is neither a parameter nor derived is first used.
        self.used: dict[str, Node] = {}

    def define(self) -> None:
        """Check the declared names, and write out each derived quantity."""
        self._check_names()
        self.problems.raise_any()
        for name in self.definitions:
            try:
                self._expand(name, ())
            except TooDeep as error:
                # Every later name that builds on this one would fail too, and as slowly.
                raise SpecError(*self.problems.found, *error.problems) from None
            except SpecError as error:
                self.problems.found += error.problems

    def _check_names(self) -> None:
        settings, add = self.settings, self.problems.add
        if len(self.parameters) > _MAX_SCALARS:
            add(
                f"{len(self.parameters):,} named parameters are past the limit of {_MAX_SCALARS}.",
                "Declare those of one kind together, with an index: `effect[group]: normal(0, 1)`.",
                settings["parameters"].key(self.keys[self.parameters[_MAX_SCALARS]]).position,
            )
        taken: dict[str, str] = {}
        for section, names in (
            ("parameters", self.parameters),
            ("derived", self.definitions),
            ("data", self.inline),
        ):
            for name in names:
                key = self.keys[name] if section == "parameters" else name
                position = settings[section].key(key).position
                if section != "data" and (not name.isidentifier() or name in RESERVED):
                    mend = "Use letters, digits and `_`, starting with a letter."
                    add(f"`{clip(name)}` can't be a name in a model.", mend, position)
                elif name in taken:
                    cause = f"`{name}` is in both `{taken[name]}` and `{section}`."
                    if taken[name] == section:
                        cause = f"`{name}` is declared twice."
                    add(cause, "Give one of them another name.", position)
                taken[name] = section
        if self.data:
            inputs.check_options(self.data, self.problems)
            if "likelihood" not in settings:
                add(
                    "There are `data`, but no `likelihood` to tie them to the parameters.",
                    "Add one such as `likelihood: y ~ normal(mu, sigma)`.",
                    settings.key("data").position,
                )

    def written_out(self, node: Node, tree: Expr, within: tuple[str, ...] = ()) -> Expr:
        """Return a tree with derived names written out, and `column("a b")` as a name."""

        def change(part: Expr) -> Expr | None:
            if isinstance(part, Call) and part.function == "column":
                if len(part.arguments) != 1 or part.keywords:
                    mend = 'Name one column, as in `column("Body mass")`.'
                    raise node.refusal(f"`{clip(part.source)}` has the wrong arguments.", mend)
                part = Name(label_of(part.arguments[0]), source=part.source)
            if isinstance(part, Call) and part.function == "posterior":
                return part
            if not isinstance(part, Name):
                return None
            if part.key in self.definitions:
                return self._expand(part.key, within)
            if part.key in self.indexed:
                raise node.refusal(
                    f"`{part.key}` has an index, which is missing here.",
                    f"Write `{clip(self.keys[part.key])}` to use each row's own value.",
                )
            if isinstance(part.key, Element) and part.key.parameter in self.indexed:
                self.uses.setdefault(part.key, node)
            elif isinstance(part.key, Element) and (name := part.key.parameter) in self.keys:
                raise node.refusal(
                    f"`{name}` is declared without an index.",
                    f"Write `{name}` here, or `{clip(part.key)}` under `parameters`.",
                )
            elif part.key not in (*self.parameters, *RESERVED):
                self.used.setdefault(part.key, node)
            return part

        plain = rewrite(tree, change)
        if next(islice(walk(plain), _MAX_NODES, None), None):
            cause = f"Written out, this is past the limit of {_MAX_NODES:,} terms."
            raise TooDeep(Problem(cause, _FEWER_NAMES, node.position))
        if _height(plain) > MAX_HEIGHT:
            cause = f"Written out, this is past the limit of {MAX_HEIGHT} operations in a row."
            raise TooDeep(Problem(cause, _FEWER_NAMES, node.position))
        return plain

    def _expand(self, name: str, within: tuple[str, ...]) -> Expr:
        node = self.definitions[name]
        if name in within:
            circle = " -> ".join([*within[within.index(name) :], name])
            raise node.refusal(
                f"The definitions in `derived` are circular: {circle}.",
                "Define one of them without the others.",
            )
        if name not in self.derived:
            if len(within) > MAX_NESTING:
                cause = f"`derived` is past the limit of {MAX_NESTING} levels of nesting."
                raise TooDeep(Problem(cause, _FEWER_NAMES, node.position))
            tree = self.written_out(node, node.expression(), (*within, name))
            with located(node.position):
                check_calls(tree)
            check_no_prior_in(node, [tree])
            self.derived[name] = tree
        return self.derived[name]


def check_no_prior_in(node: Node, trees: Iterable[Expr]) -> None:
    """Refuse a word such as `flat` where it stands for a number."""
    for name in (name for tree in trees for name in names_in(tree) if name in RESERVED):
        raise node.refusal(
            f"`{name}` is a prior, where a number belongs.",
            "Declare a parameter with this prior under `parameters`, and use its name here.",
        )


def _height(tree: Expr) -> int:
    level, height = [tree], 0
    while level := [child for node in level for child in children(node)]:
        height += 1
    return height
