"""`target.key`: the table shows each key's newest row, and `<table>_outranked` keeps the others.

New rows go among the outranked, and those that then win change places with the rows on show.
Older rivals are looked at only for the keys whose winner left or changed its date.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from fileloop_assets.errors import TargetError
from fileloop_assets.names import FILE_COLUMN
from fileloop_assets.records import VersionId
from fileloop_assets.targets.checks import blank_key, shown
from fileloop_assets.targets.columns import Column
from fileloop_assets.targets.database import Condition, Database, Refusal
from fileloop_assets.targets.history import is_loaded
from fileloop_assets.targets.layout import OWN_COLUMNS
from fileloop_assets.targets.plan import Plan


class Ranking:
    """The statements of one commit. With `afresh`, every row is ranked and not just the change."""

    def __init__(self, db: Database, plan: Plan, *, afresh: bool) -> None:
        self._db, self._plan, self._afresh = db, plan, afresh
        self._tables = plan.before.tables
        self._shown, self._hidden = db.table(self._tables.rows), db.table(self._tables.outranked)
        self._key = [plan.columns[name] for name in plan.key if name in plan.columns]
        self._own = [plan.columns[name] for name in OWN_COLUMNS if name in plan.columns]
        self._named = [*self._key, *(one for one in self._own if one not in self._key)]
        self._file, self._version = plan.own(db)
        if self._key:
            self._vacated, self._rivals, self._holders, self._winners = (
                db.scratch(f"fileloop_{name}", self._named)
                for name in ("vacated", "rivals", "holders", "winners")
            )

    def vacate(self, versions: Collection[VersionId]) -> None:
        """Note the keys that these versions hold, before their rows go or their dates change."""
        if self._key and not self._afresh:
            for condition, values in self._of(versions):
                self._note(self._vacated, f"{self._shown} t WHERE {condition}", values)

    def withdraw(self) -> None:
        """When ranking afresh, put every file's rows among the outranked."""
        if self._afresh and self._plan.key:
            from_files = f"{self._file} IS NOT NULL"
            self._copy(self._hidden, self._movable(), f"{self._shown} t WHERE {from_files}")
            self._db.run(f"DELETE FROM {self._shown} WHERE {from_files}")

    def faults(self, added: Collection[VersionId]) -> dict[VersionId, str]:
        """The new versions that repeat a key. Rows loaded earlier that do so stop the commit."""
        db, keys = self._db, self._db.listed(self._key)
        if self._afresh:
            self._require_keys()
        if not self._key:
            return {}
        own, version = db.listed(self._own), self._version or "0"
        reasons: dict[VersionId, str] = {}
        only = {one.file: one for one in added}
        for condition, values in self._contenders(added):
            groups = (
                f"SELECT {db.listed(self._named)}, ROW_NUMBER() OVER (PARTITION BY {own} ORDER BY "
                f"{keys}) AS {db.quote('Fileloop Rank')} FROM {self._hidden} WHERE {condition} "
                f"GROUP BY {db.listed(self._named)} HAVING COUNT(*) > 1"
            )
            firsts = f"FROM ({groups}) g WHERE {db.quote('Fileloop Rank')} = 1"
            for file, number, *key in db.rows(
                f"SELECT {self._file}, {version}, {keys} {firsts}", values
            ):
                pairs = zip(self._plan.key, key, strict=True)
                words = (
                    f"{file}: more than one row has the key "
                    f"{', '.join(f'{name} {shown(value)}' for name, value in pairs)}. "
                    "Remove all but one, or add a column to target.key."
                )
                culprit = VersionId(file, number) if self._version else only.get(file)
                if culprit is None or culprit not in added:
                    raise self._unfit(words)
                reasons[culprit] = words
        return reasons

    def settle(
        self,
        added: Collection[VersionId],
        redated: Collection[VersionId],
        fed: Collection[str],
        *,
        careful: bool,
    ) -> Mapping[VersionId, Refusal]:
        """Put the winners on show. If `careful`, say which versions the table refuses."""
        db, tables = self._db, self._tables
        given = [
            column
            for name, column in self._plan.columns.items()
            if not column.fixed or name in fed or name in OWN_COLUMNS
        ]
        if not self._key:
            self._copy(self._shown, given, f"{self._hidden} t WHERE {self._file} IS NOT NULL")
            self._copy(self._shown, self._movable(), f"{self._hidden} t WHERE {self._file} IS NULL")
            db.run(f"DELETE FROM {self._hidden}")
            return {}
        self._choose_winners({*added, *redated})
        self._copy(self._hidden, self._movable(), db.joined(self._winners, tables.rows, self._key))
        db.delete_matching(tables.rows, self._winners, self._key)
        winning = db.joined(self._winners, tables.outranked, self._named)
        refusals: dict[VersionId, Refusal] = {}
        if careful:
            file, version = self._plan.own(db, "f.")
            only = {one.file: one for one in added}
            pairs = f"SELECT DISTINCT {file}, {version or 0} FROM {self._winners} f"
            for name, number in sorted(map(tuple, db.rows(pairs))):
                one = VersionId(name, number) if version or name not in only else only[name]
                [(condition, values)] = db.of_versions(file, version, [one])
                source = f"{winning} WHERE {condition}"
                if refusal := db.attempt(partial(self._copy, self._shown, given, source, values)):
                    if one not in added:
                        raise TargetError(
                            f"{db.place.address}: rows of {name} would come back under target.key,"
                            f" but the table refuses them: {refusal.words} Retract that file too."
                        )
                    refusals[one] = refusal
                    if not db.savepoints:
                        return refusals
        else:
            self._copy(self._shown, given, winning)
        db.delete_matching(tables.outranked, self._winners, self._named)
        self._restore_own_rows()
        if self._afresh:
            db.filled(self._shown)  # or the next commit may scan it for a few keys
        return refusals

    def _choose_winners(self, contenders: Collection[VersionId]) -> None:
        db, tables, named = self._db, self._tables, self._db.listed(self._named)
        from_files = f"t.{self._file} IS NOT NULL"
        for condition, values in self._contenders(contenders):
            self._note(self._rivals, f"{self._hidden} t WHERE {condition}", values)
        for scratch, keys, table in (
            (self._rivals, self._vacated, tables.outranked),
            (self._holders, self._rivals, tables.rows),
        ):
            db.filled(keys)
            few = f"(SELECT DISTINCT {db.listed(self._key)} FROM {keys})"
            self._note(scratch, f"{db.joined(few, table, self._key)} WHERE {from_files}")
        db.filled(self._holders)
        file, version = self._plan.own(db, "c.")
        modified, rank, held = map(db.quote, ("modified", "Fileloop Rank", "Fileloop Held"))
        match = f"h.{db.quote('file')} = {file} AND {is_loaded(db, 'h.')}"
        order = f"CASE WHEN h.{modified} IS NULL THEN 1 ELSE 0 END, h.{modified} DESC, {file} DESC"
        if version:
            match += f" AND h.{db.quote('version')} = {version}"
            order += f", {version} DESC"
        db.run(
            f"INSERT INTO {self._winners} ({named}) SELECT {named} FROM ("
            f"SELECT {db.listed(self._named, 'c.')}, c.{held}, ROW_NUMBER() OVER ("
            f"PARTITION BY {db.listed(self._key, 'c.')} ORDER BY {order}) AS {rank} FROM ("
            f"SELECT {named}, 0 AS {held} FROM {self._rivals} UNION ALL "
            f"SELECT {named}, 1 AS {held} FROM {self._holders}) c "
            f"LEFT JOIN {db.table(tables.history)} h ON {match}) r WHERE {rank} = 1 AND {held} = 0"
        )
        db.filled(self._winners)

    def _restore_own_rows(self) -> None:
        """Rows that came from no file rank below all that did, and return when those are gone."""
        db, own = self._db, f"{self._file} IS NULL"
        if not db.any_row(self._tables.outranked, own):
            return
        taken = f"EXISTS (SELECT 1 FROM {self._shown} s WHERE s.{self._file} IS NOT NULL AND "
        free = f"t.{own} AND NOT {taken}{db.equal('s', 't', self._key)})"
        self._copy(self._shown, self._movable(), f"{self._hidden} t WHERE {free}")
        db.run(
            f"DELETE FROM {self._hidden} WHERE {own} AND NOT "
            f"{taken}{db.equal('s', self._hidden, self._key)})"
        )

    def _require_keys(self) -> None:
        for name in self._plan.key:
            column = self._plan.columns.get(name)
            blank = f"{self._db.quote(column.name)} IS NULL" if column else "1 = 1"
            where = f"WHERE {self._file} IS NOT NULL AND {blank}"
            for (file,) in self._db.first(1, self._file, f"{self._hidden} {where}"):
                raise self._unfit(f"{file}: in some rows {blank_key(name)}")

    def _unfit(self, words: str) -> TargetError:
        return TargetError(
            f"{self._db.place.address}: target.key does not suit the rows already loaded, so "
            f"nothing was changed. {words}"
        )

    def _contenders(self, versions: Collection[VersionId]) -> Iterator[Condition]:
        return iter([(f"{self._file} IS NOT NULL", ())]) if self._afresh else self._of(versions)

    def _of(self, versions: Collection[VersionId]) -> Iterator[Condition]:
        return self._db.of_versions(self._file, self._version, versions)

    def _movable(self) -> list[Column]:
        columns = self._plan.columns
        return [one for name, one in columns.items() if not one.generated or name == FILE_COLUMN]

    def _note(self, scratch: str, source: str, values: Sequence[object] = ()) -> None:
        self._copy(scratch, self._named, source, values)

    def _copy(
        self, into: str, columns: Sequence[Column], source: str, values: Sequence[object] = ()
    ) -> None:
        listed = self._db.listed
        self._db.run(
            f"INSERT INTO {into} ({listed(columns)}) SELECT {listed(columns, 't.')} FROM {source}",
            values,
        )
