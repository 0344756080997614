"""PostgreSQL retypes no column that a view uses, so such views are dropped and made again."""

from collections.abc import Iterator
from contextlib import contextmanager

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.columns import Column
from fileloop_assets.targets.database import VALUE, Database

_DEPENDENTS = f"""
WITH RECURSIVE uses AS (
    SELECT DISTINCT r.ev_class AS user_id, d.refobjid AS used_id, d.refobjsubid AS column_number
    FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
    WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
        AND r.ev_class <> d.refobjid AND r.rulename = '_RETURN'
), views AS (
    SELECT u.user_id AS id, 1 AS depth
    FROM uses u JOIN pg_attribute a ON a.attrelid = u.used_id AND a.attnum = u.column_number
    WHERE u.used_id = to_regclass({VALUE}) AND a.attname = {VALUE}::text
    UNION SELECT u.user_id, v.depth + 1 FROM uses u JOIN views v ON u.used_id = v.id
)
SELECT c.oid::bigint, c.oid::regclass::text,
    CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END
FROM views v JOIN pg_class c ON c.oid = v.id GROUP BY c.oid, c.relkind ORDER BY max(v.depth), 1
"""

# Everything that goes with a view, as statements in the order in which they bring it back.
_STATEMENTS = """
WITH v AS (
    SELECT oid, oid::regclass AS name, relkind, relowner, reloptions, relispopulated, relacl,
        CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
    FROM pg_class WHERE oid = {oid}
), grants AS (
    SELECT '' AS of_column, (aclexplode(coalesce(relacl, acldefault('r', relowner)))).* FROM v
    UNION ALL SELECT format('(%I)', a.attname), (aclexplode(a.attacl)).*
    FROM v JOIN pg_attribute a ON a.attrelid = v.oid
)
SELECT 1, format('CREATE %s %s %s AS %s %s', kind, name,
    'WITH (' || array_to_string(reloptions, ', ') || ')', rtrim(pg_get_viewdef(oid), ';'),
    CASE WHEN NOT relispopulated THEN 'WITH NO DATA' END) FROM v
UNION ALL SELECT 2, format('GRANT %s %s ON %s TO %s %s', privilege_type, of_column, name,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END) FROM v, grants
UNION ALL SELECT 3, pg_get_indexdef(indexrelid) FROM v JOIN pg_index ON indrelid = v.oid
UNION ALL SELECT 3, pg_get_triggerdef(t.oid) FROM v JOIN pg_trigger t ON tgrelid = v.oid
UNION ALL SELECT 3, pg_get_ruledef(r.oid) FROM v JOIN pg_rewrite r ON ev_class = v.oid
    WHERE rulename <> '_RETURN'
UNION ALL SELECT 3, format('ALTER VIEW %s ALTER %I SET DEFAULT %s', name, attname,
    pg_get_expr(adbin, adrelid)) FROM v JOIN pg_attrdef ON adrelid = v.oid
    JOIN pg_attribute ON attrelid = v.oid AND attnum = adnum
UNION ALL SELECT 3, format('COMMENT ON %s %s%s IS %L',
    CASE objsubid WHEN 0 THEN kind ELSE 'COLUMN' END, name, '.' || quote_ident(attname), description
    ) FROM v JOIN pg_description ON objoid = v.oid AND classoid = 'pg_class'::regclass
    LEFT JOIN pg_attribute ON attrelid = v.oid AND attnum = objsubid
UNION ALL SELECT 4, format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole) FROM v
ORDER BY 1
"""

# Default privileges may give the new view to roles from which the old one was withheld.
_REVOCATIONS = f"""
SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', c.oid::regclass,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM pg_class c, aclexplode(c.relacl) WHERE c.oid = to_regclass({VALUE}) AND grantee <> relowner
"""


@contextmanager
def views_aside(db: Database, table: str, column: Column) -> Iterator[None]:
    """All in the caller's transaction, so no reader finds a view missing."""
    views = [
        (name, kind, [sql for _, sql in db.rows(_STATEMENTS.format(oid=oid))])
        for oid, name, kind in db.rows(_DEPENDENTS, [db.table(table), column.name])
    ]
    for name, kind, _ in reversed(views):
        with _blaming(db, name, column):
            db.run(f"DROP {kind} {name}")
    yield
    for name, _, (create, *rest) in views:
        with _blaming(db, name, column):
            db.run(create)
            for sql in [*(sql for (sql,) in db.rows(_REVOCATIONS, [name])), *rest]:
                db.run(sql)


@contextmanager
def _blaming(db: Database, view: str, column: Column) -> Iterator[None]:
    try:
        yield
    except TargetError as error:
        if error.retryable:
            raise
        cause = str(error).removeprefix(f"{db.place.address}: ").rstrip(".")
        raise TargetError(
            f'{db.place.address}: column "{column.name}" must change its type, and view {view} '
            f"cannot follow: {cause}. Nothing was changed. Change or drop the view, or keep the "
            "type with columns.types."
        ) from None
