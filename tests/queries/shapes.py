"""Shapes of SQL over four sources, each with the key of its rows if they have one.

    lines (id, inv, qty)   heads (inv, cust, status)   custs (cust, city)   pays (inv, paid)

The first three also have the time `ts` and the operation `op`. Payments are events, with no key.
A text in braces is another shape, which is read as a Query of its own.
"""

L, H, C = "lines l", "heads h", "custs c"
LH, HC = "l.inv = h.inv", "h.cust = c.cust"
PAID = "(SELECT inv, sum(paid) AS paid, count(*) AS n FROM pays GROUP BY inv)"

SHAPES = {
    "derived": ("id", "SELECT id, inv, qty * 2 AS twice FROM lines"),
    "filtered": ("id", "SELECT id, qty FROM lines WHERE qty > 2"),
    "inner_join": ("id", f"SELECT id, qty, cust FROM {L} JOIN {H} ON {LH}"),
    "join_using": ("id", "SELECT id, inv, status FROM lines JOIN heads USING (inv)"),
    "left_join": ("id", f"SELECT id, qty, cust FROM {L} LEFT JOIN {H} ON {LH}"),
    "right_join": ("id", f"SELECT id, qty, cust FROM {H} RIGHT JOIN {L} ON {LH}"),
    "kept_heads": ("", f"SELECT id, h.inv, cust FROM {L} RIGHT JOIN {H} ON {LH}"),
    "full_join": ("", f"SELECT id, h.inv, cust FROM {L} FULL JOIN {H} ON {LH}"),
    "cross_join": ("id cust", f"SELECT id, cust, city FROM {L} CROSS JOIN {C}"),
    "comma_join": ("id", f"SELECT id, cust FROM {L}, {H} WHERE {LH} AND status = 'a'"),
    "one_to_many": ("inv id", f"SELECT h.inv, id, qty FROM {H} JOIN {L} ON {LH}"),
    "many_to_many": ("", f"SELECT id, paid FROM {L} JOIN pays p ON p.inv = l.inv"),
    "unequal_join": ("", f"SELECT id, paid FROM {L} LEFT JOIN pays p ON p.paid < l.qty"),
    "self_join": (
        "id other",
        f"SELECT l.id, o.id AS other, o.qty FROM {L} JOIN lines o ON o.inv = l.inv",
    ),
    "either_join": ("", f"SELECT id, h.inv FROM {L} JOIN {H} ON {LH} OR status = 'b'"),
    "filtered_on": ("id", f"SELECT id, cust FROM {L} LEFT JOIN {H} ON {LH} AND status = 'a'"),
    "filtered_join": ("id", f"SELECT id, cust FROM {L} JOIN {H} ON {LH} WHERE status <> 'b'"),
    "unmatched": ("id", f"SELECT id FROM {L} LEFT JOIN {H} ON {LH} WHERE h.inv IS NULL"),
    "chain": ("id", f"SELECT id, city FROM {L} JOIN {H} ON {LH} JOIN {C} ON {HC}"),
    "left_chain": ("id", f"SELECT id, city FROM {L} LEFT JOIN {H} ON {LH} LEFT JOIN {C} ON {HC}"),
    "nested_join": (
        "id",
        f"""SELECT id, city FROM {L}
        LEFT JOIN (SELECT inv, city FROM {H} JOIN {C} ON {HC}) h ON {LH}""",
    ),
    "joined_sum": ("inv", f"SELECT h.inv, paid, n FROM {H} LEFT JOIN {PAID} p ON p.inv = h.inv"),
    "joined_count": (
        "cust",
        f"""WITH h AS (SELECT cust, count(*) AS n FROM heads GROUP BY cust)
        SELECT c.cust, n FROM {C} JOIN h ON {HC}""",
    ),
    "joined_rank": (
        "id",
        f"""SELECT id, n FROM {L} JOIN (
            SELECT inv, row_number() OVER (PARTITION BY cust ORDER BY inv) AS n FROM heads
        ) h ON {LH}""",
    ),
    "looked_up": ("id", f"SELECT id, (SELECT cust FROM {H} WHERE {LH}) AS cust FROM {L}"),
    "summed": ("inv", f"SELECT inv, (SELECT sum(qty) FROM {L} WHERE {LH}) AS qty FROM {H}"),
    "share": ("id", "SELECT id, qty - (SELECT max(qty) FROM lines) AS behind FROM lines"),
    "has_lines": ("inv", f"SELECT inv FROM {H} WHERE EXISTS (SELECT 1 FROM {L} WHERE {LH})"),
    "no_head": ("id", f"SELECT id FROM {L} WHERE NOT EXISTS (SELECT 1 FROM {H} WHERE {LH})"),
    "not_in": ("inv", "SELECT inv FROM heads WHERE inv NOT IN (SELECT inv FROM lines)"),
    "grouped": ("inv", "SELECT inv, sum(paid) AS paid FROM pays GROUP BY inv HAVING count(*) < 4"),
    "grouped_join": ("cust", f"SELECT cust, sum(qty) AS qty FROM {H} JOIN {L} ON {LH} GROUP BY 1"),
    "total": ("", "SELECT count(*) AS n, min(qty) AS least FROM lines"),
    "running": ("id", "SELECT id, sum(qty) OVER (PARTITION BY inv ORDER BY id) AS run FROM lines"),
    "largest": (
        "id",
        """SELECT id, inv FROM lines
        QUALIFY row_number() OVER (PARTITION BY inv ORDER BY qty DESC, id) = 1""",
    ),
    "top": ("id", "SELECT id, qty FROM lines ORDER BY qty DESC, id LIMIT 2"),
    "distinct_key": ("cust", "SELECT DISTINCT cust FROM heads"),
    "distinct_join": ("city", f"SELECT DISTINCT city FROM {H} JOIN {C} ON {HC}"),
    "distinct_rows": ("", "SELECT DISTINCT inv, qty FROM lines"),
    "union_all": ("", "SELECT inv, qty FROM lines UNION ALL SELECT inv, -paid FROM pays"),
    "union_keyed": ("id", "SELECT id, inv FROM lines UNION ALL SELECT inv, cust FROM heads"),
    "union_twice": (
        "id side",
        f"""SELECT id, 'own' AS side, inv AS party FROM lines WHERE qty > 1
        UNION ALL SELECT id, 'other', cust FROM {L} JOIN {H} ON {LH}""",
    ),
    "union_distinct": ("inv", "SELECT inv FROM heads UNION SELECT inv FROM pays"),
    "except_rows": ("inv", "SELECT inv FROM heads EXCEPT SELECT inv FROM lines"),
    "intersect_rows": ("inv", "SELECT inv FROM heads INTERSECT SELECT inv FROM pays"),
    "unnested": ("id part", "SELECT id, unnest(string_split(inv, 'I')) AS part FROM lines"),
    "over_join": ("id", "SELECT id, city FROM {inner_join} h JOIN custs c ON h.cust = c.cust"),
    "over_groups": ("inv", "SELECT inv, status, paid FROM heads JOIN {grouped} USING (inv)"),
    "over_two": ("cust", "SELECT cust, max(twice) AS most FROM {inner_join} "
                 "JOIN {derived} USING (id) GROUP BY cust"),
}  # fmt: skip

ONLY_ON_DUCKDB = {
    "semi_join": ("id", f"SELECT id, qty FROM {L} SEMI JOIN {H} ON {LH}"),
    "anti_join": ("id", f"SELECT id, qty FROM {L} ANTI JOIN {H} ON {LH}"),
    "asof_join": ("inv", f"SELECT h.inv, p.paid FROM {H} ASOF JOIN "
                  "(SELECT DISTINCT inv, paid FROM pays) p "
                  "ON p.inv = h.inv AND length(cust) >= p.paid"),
    "asof_reversed": ("inv", f"WITH own AS (SELECT * FROM lines) SELECT h.inv, id FROM {H} "
                      "ASOF JOIN own l ON l.inv = h.inv AND h.inv < l.id"),
    "lateral_join": ("inv", f"SELECT h.inv, id FROM {H}, "
                     f"LATERAL (SELECT id FROM {L} WHERE {LH} ORDER BY id LIMIT 1) l"),
    "rolled_up": ("", "SELECT inv, sum(qty) AS qty FROM lines GROUP BY ROLLUP (inv)"),
}  # fmt: skip

HISTORIES = {
    "left_join": f"SELECT id, l.ts, qty, cust FROM {L} LEFT JOIN {H} ON {LH}",
    "inner_join": f"SELECT id, l.ts, qty, cust FROM {L} JOIN {H} ON {LH}",
    "filtered": f"SELECT id, l.ts, cust FROM {L} JOIN {H} ON {LH} WHERE status = 'a' AND qty > 1",
    "filtered_on": f"SELECT id, l.ts, cust FROM {L} LEFT JOIN {H} ON {LH} AND status = 'a'",
    "left_chain": f"SELECT id, l.ts, city FROM {L} LEFT JOIN {H} ON {LH} LEFT JOIN {C} ON {HC}",
    "chain": f"SELECT id, l.ts, status, city FROM {L} JOIN {H} ON {LH} JOIN {C} ON {HC}",
    "looked_up": f"SELECT id, ts, (SELECT cust FROM {H} WHERE {LH}) AS cust FROM {L}",
    "using": "SELECT id, lines.ts, inv, cust FROM heads JOIN lines USING (inv)",
    "cleaned": f"""WITH h AS (SELECT inv AS i, lower(cust) AS cust FROM heads WHERE status = 'a')
        SELECT id, l.ts, cust FROM {L} LEFT JOIN h ON h.i = l.inv AND cust <> 'c3'""",
    "nested": f"""WITH h AS (SELECT id, l.ts, cust FROM {L} LEFT JOIN {H} ON {LH})
        SELECT id, h.ts, city FROM h LEFT JOIN {C} ON {HC}""",
}
"""Each feeds a dimension whose key is `id`, and whose other columns are type 2."""
