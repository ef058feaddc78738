"""Keep users' views while a column that they read changes its type, which PostgreSQL forbids."""

from collections.abc import Iterator
from contextlib import contextmanager

from warehouse.mirrors.postgres import Connection
from warehouse.sources.databases.postgres.session import literal

# A materialized view, or one with triggers, rules or defaults, is more than its definition. It is
# left where it is, so that PostgreSQL refuses the change and names it.
_DEPENDENT = """
    WITH RECURSIVE reading AS (
        SELECT DISTINCT r.ev_class AS reader, d.refobjid AS relation, d.refobjsubid AS attnum
        FROM pg_depend AS d JOIN pg_rewrite AS r ON r.oid = d.objid
        JOIN pg_class AS v ON v.oid = r.ev_class
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
          AND v.oid <> d.refobjid AND v.relkind = 'v' AND NOT v.relhastriggers
          AND (SELECT count(*) FROM pg_rewrite WHERE ev_class = v.oid) = 1
          AND NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = v.oid)
    ), dependent AS (
        SELECT reader, 1 AS depth FROM reading
        JOIN pg_attribute AS a ON a.attrelid = relation AND a.attnum = reading.attnum
        WHERE relation = {table}::regclass AND a.attname IN ({columns})
        UNION
        SELECT reading.reader, depth + 1 FROM reading JOIN dependent ON relation = dependent.reader
    )
    SELECT reader::regclass::text FROM dependent GROUP BY reader ORDER BY max(depth)
"""

_GRANTEE = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"

_RESTORING = f"""
    WITH view AS (SELECT *, oid::regclass AS name FROM pg_class WHERE oid = {{view}}::regclass),
    parts AS (
        SELECT name, 0 AS attnum, '' AS listed, 'VIEW ' || name AS object,
               coalesce(relacl, acldefault('r', relowner)) AS acl
        FROM view
        UNION ALL
        SELECT name, attnum, format('(%I)', attname), format('COLUMN %s.%I', name, attname), attacl
        FROM view JOIN pg_attribute ON attrelid = oid
    )
    SELECT 1, format('CREATE VIEW %s %s AS %s', name,
                     'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid))
    FROM view
    UNION ALL
    SELECT 2, format('ALTER VIEW %s OWNER TO %s', name, relowner::regrole) FROM view
    UNION ALL
    SELECT 3, format('REVOKE ALL ON %s FROM %s', name, {_GRANTEE})
    FROM view, pg_default_acl, aclexplode(defaclacl)
    UNION ALL
    SELECT 4, format('GRANT %s %s ON %s TO %s %s', privilege_type, listed, name, {_GRANTEE},
                     CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM parts, aclexplode(acl)
    UNION ALL
    SELECT 5, format('COMMENT ON %s IS %L', object, description)
    FROM parts JOIN pg_description
      ON classoid = 'pg_class'::regclass AND objoid = name AND objsubid = attnum
    ORDER BY 1
"""


@contextmanager
def set_aside(mirror: Connection, table: str, columns: list[str]) -> Iterator[None]:
    """Drop the views on these columns, and make them again with their owners, grants and notes."""
    query = _DEPENDENT.format(table=literal(table), columns=", ".join(map(literal, columns)))
    views = [view for (view,) in mirror.rows(query)]
    restoring = [
        row for view in views for row in mirror.rows(_RESTORING.format(view=literal(view)))
    ]
    if views:
        mirror.run(f"DROP VIEW {', '.join(views)}")
    yield
    for _, statement in restoring:
        mirror.run(statement)
