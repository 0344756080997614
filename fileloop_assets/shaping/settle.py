"""The table's types once the waiting files are in, and the files that do not fit them."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import islice

from fileloop_assets.names import SHEET_COLUMN
from fileloop_assets.records import BLANK, Columns, ColumnType
from fileloop_assets.settings.model import Pipeline
from fileloop_assets.shaping import forms, reasons
from fileloop_assets.shaping.declared import declared_type
from fileloop_assets.shaping.outcomes import Settled, Shaped
from fileloop_assets.shaping.profiles import Profile, fits, narrowest
from fileloop_assets.shaping.reasons import listed, quoted

_WIDER = {"bigint": "double", "date": "timestamp"}
_STRAY_SHARE = 0.1
_FEW = 3


def settle(
    stored: Columns,
    waiting: Mapping[str, tuple[str, Shaped]],
    pipeline: Pipeline,
    *,
    fixed: frozenset[str] = frozenset(),
    widens_exactly: Callable[[str], bool],
) -> Settled:
    """Takes the files in order. Each goes in whole or is refused, and then has no say.

    `fixed` columns were made by the user and keep their types. `widens_exactly` says whether a
    double holds every value stored in a bigint column.
    """
    table = _Table(stored, pipeline, fixed, cache(widens_exactly))
    layouts = {id(shaped.columns): shaped.columns for _, shaped in waiting.values()}
    sizes = Counter(id(shaped.columns) for _, shaped in waiting.values())
    known = _known_names(stored, [layouts[key] for key, _ in sizes.most_common()], pipeline)
    taken: set[int] = set()
    refused: dict[str, str] = {}
    accepted: list[tuple[str, Shaped]] = []
    for key, (file, shaped) in waiting.items():
        reason = _unwanted_column(file, shaped, stored, pipeline)
        if not reason and id(shaped.columns) not in taken:
            reason = _stranger(file, shaped, known, pipeline) or table.take(file, shaped)
        if reason:
            refused[key] = reason
        else:
            taken.add(id(shaped.columns))
            accepted.append((file, shaped))
    columns = table.columns()
    return Settled(columns, refused, tuple(_notes(stored, columns, accepted, table)))


class _Table:
    """The types so far, and what the files taken so far hold."""

    def __init__(
        self,
        stored: Columns,
        pipeline: Pipeline,
        fixed: frozenset[str],
        widens_exactly: Callable[[str], bool],
    ) -> None:
        self._stored = stored
        self._fixed = fixed
        self._widens_exactly = widens_exactly
        self._as_written = pipeline.target.as_written
        self._types = dict(stored)
        self.declared: set[str] = set()
        self._profiles: dict[str, set[Profile]] = {name: set() for name in stored}
        for name in stored.keys() - fixed - {SHEET_COLUMN}:
            if kind := declared_type(name, pipeline.columns.types):
                self._types[name] = "text" if self._as_written else kind
                self.declared.add(name)

    def take(self, file: str, shaped: Shaped) -> str | None:
        """Takes the file in, or gives the reason not to."""
        changes: dict[str, ColumnType] = {}
        for name, column in shaped.columns.items():
            if column in self._profiles.get(name, ()):
                continue
            kind = self._type_with(name, column)
            tallies = shaped.examples.get(name, ())
            if column.doubt and kind != "text":
                return reasons.doubt(file, name, column, tallies)
            if kind != BLANK and not self._holds(name, column, kind):
                return self._misfit(file, name, shaped, kind)
            changes[name] = kind
        for name, kind in changes.items():
            self._types[name] = kind
            self._profiles.setdefault(name, set()).add(shaped.columns[name])
            if shaped.columns[name].spelling.declared == kind:
                self.declared.add(name)
        return None

    def columns(self) -> dict[str, ColumnType]:
        return {
            name: narrowest(self._profiles[name]) if kind == BLANK else kind
            for name, kind in self._types.items()
        }

    def _type_with(self, name: str, column: Profile) -> ColumnType:
        """BLANK leaves the choice until every file has been seen."""
        kind = self._types.get(name, BLANK)
        if name in self._fixed or name in self.declared:
            return kind
        if column.spelling.declared:
            return column.spelling.declared
        if kind in _WIDER and not fits(column, kind) and fits(column, _WIDER[kind]):
            return _WIDER[kind]
        return kind

    def _holds(self, name: str, column: Profile, kind: ColumnType) -> bool:
        if not fits(column, kind):
            return False
        if kind == self._types.get(name):
            return True
        if not all(fits(other, kind) and not other.doubt for other in self._profiles.get(name, ())):
            return False
        widens = (self._stored.get(name), kind) == ("bigint", "double")
        return not widens or bool(column.spelling.declared) or self._widens_exactly(name)

    def _misfit(self, file: str, name: str, shaped: Shaped, kind: ColumnType) -> str:
        column, now = shaped.columns[name], self._types.get(name, BLANK)
        if fits(column, kind) and column.spelling.declared:
            return (
                f"{file}: overrides makes column {quoted(name)} {kind}, which does not hold the "
                "values of other files. Declare one type for all files in columns.types."
            )
        if fits(column, kind):
            return (
                f"{reasons.misfit(file, name, column, shaped.examples.get(name, ()), now)}, but "
                f"the column has whole numbers that a {kind} would round. "
                'Set columns.types to text or a decimal, such as "decimal(38,6)".'
            )
        start = reasons.misfit(file, name, column, shaped.examples.get(name, ()), kind)
        cure = (
            "change the column in the database, since columns.types cannot change a table that "
            "fileloop did not make"
            if name in self._fixed
            else "change the column's type with columns.types"
        )
        return (
            f"{start}, but the table's column is {kind}. Correct the file, list the value in "
            f"read.null_values if it means no value, or {cure}."
        )


def _own_names(columns: Mapping[str, object], pipeline: Pipeline) -> set[str]:
    """The names that came from the file's table, not from the settings."""
    rules = [pipeline.columns, *(override.columns for override in pipeline.overrides)]
    given = {name for one in rules for name in (*one.labels, *one.derive)}
    return columns.keys() - given - {SHEET_COLUMN}


def _known_names(
    stored: Columns, layouts: list[Mapping[str, object]], pipeline: Pipeline
) -> set[str]:
    """The table's names; before the first load, those of the commonest layout and its kin."""
    if known := _own_names(stored, pipeline):
        return known
    distinct = dict.fromkeys(map(tuple, layouts))
    others = [_own_names(dict.fromkeys(names), pipeline) for names in distinct]
    size = -1
    while size != len(known):
        size = len(known)
        for names in others:
            if not known or not known.isdisjoint(names):
                known |= names
    return known


def _stranger(file: str, shaped: Shaped, known: set[str], pipeline: Pipeline) -> str | None:
    if not known or not known.isdisjoint(shaped.columns):
        return None
    keyless = pipeline.pivot and not pipeline.pivot.index
    if keyless or not (names := _own_names(shaped.columns, pipeline)):
        return None  # the names of such a pivot are all data
    return (
        f"{file}: shares no column with the table. It has "
        f"{listed([name for name in shaped.columns if name in names])}; the table has "
        f"{listed(sorted(known))}. Leave it out with source.exclude, or set read.header_row or "
        "columns.rename."
    )


def _unwanted_column(file: str, shaped: Shaped, stored: Columns, pipeline: Pipeline) -> str | None:
    if not stored or shaped.columns.keys() <= stored.keys():
        return None
    if pipeline.rules_for(file)[1].on_new == "add":
        return None
    new = [name for name in shaped.columns if name not in stored]
    return (
        f"{file}: has {listed(new)}, which the table lacks, and columns.on_new is refuse. "
        "Use columns.rename or columns.drop, or set columns.on_new to add."
    )


def _notes(
    stored: Columns, columns: Columns, files: list[tuple[str, Shaped]], table: _Table
) -> Iterator[str]:
    layouts: dict[int, list[tuple[str, Shaped]]] = {}
    for file, shaped in files:
        layouts.setdefault(id(shaped.columns), []).append((file, shaped))
    before = stored or (files[0][1].columns if files else {})
    seen = set(before)
    lacking: dict[tuple[str, ...], list[str]] = {}
    for alike in layouts.values():
        file, shaped = alike[0]
        if new := [name for name in shaped.columns if name not in seen]:
            seen.update(new)
            yield f"{file} adds the {_columns(new)}."
        if missing := tuple(name for name in before if name not in shaped.columns):
            lacking.setdefault(missing, []).extend(file for file, _ in alike)
    for missing, names in list(lacking.items())[:_FEW]:
        who = (
            f"{names[0]} lacks"
            if len(names) == 1
            else f"{names[0]} and {len(names) - 1:,} more lack"
        )
        yield f"{who} the {_columns(list(missing))}, left null."
    if rest := list(lacking)[_FEW:]:
        yield f"Other files lack the {_columns(sorted({name for one in rest for name in one}))}."
    for name, kind in columns.items():
        old = stored.get(name, BLANK)
        if old not in (BLANK, kind):
            yield f"Column {quoted(name)} goes from {old} to {kind}."
        elif old == BLANK and kind == "text" and name not in table.declared:
            yield from _strays(name, files)


def _columns(names: list[str]) -> str:
    return f"{'column' if len(names) == 1 else 'columns'} {listed(names)}"


def _strays(name: str, files: list[tuple[str, Shaped]]) -> Iterator[str]:
    """A note if a few values, some files or two spellings keep a column from its type."""
    totals: Counter[str] = Counter()
    first: dict[str, str] = {}
    is_typed = False
    for file, shaped in files:
        if (column := shaped.columns.get(name)) is None or column.kind == BLANK:
            continue
        is_typed = is_typed or column.kind != "text"
        if name not in shaped.examples:
            totals["numbers"] += shaped.rows
        for one in shaped.examples.get(name, ()):
            if family := _family(one.form):
                totals[family] += one.total
                if family not in first:
                    first[family] = reasons.holds(file, name, one)
    if not totals:
        return
    if len(totals) == 1 and "text" not in totals:
        clashes = (reasons.clash(file, name, one.examples.get(name, ())) for file, one in files)
        yield from islice(filter(None, clashes), 1)
    usual, most = max(totals.items(), key=lambda item: (item[1], item[0] != "text"))
    strays = totals.total() - most
    examples = [text for family, text in first.items() if family != usual]
    if usual != "text" and examples and (is_typed or strays <= max(_FEW, most * _STRAY_SHARE)):
        yield (
            f"{examples[0]}. That column is text because {strays:,} of its values "
            f"{'does' if strays == 1 else 'do'} not go with its {usual}. "
            "Set read.null_values or columns.types to change that."
        )


def _family(form: int) -> str | None:
    if form & (forms.TEXT | forms.INEXACT):
        return "text"
    if form & forms.NUMBER:
        return "numbers"
    if form & (forms.DATED | forms.TIME):
        return "dates and times"
    return "true and false" if form & forms.BOOLEAN else None
