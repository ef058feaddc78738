"""SQL that cannot run, or could give another answer each time, is refused when it is declared."""

import pytest

from tests.harness import source
from warehouse import DeclarationError, Query


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("SELECT id,\n  random() AS r FROM t", r"line 2, column 3 .*random gives another"),
        ("SELECT 'é' AS e, now() AS n FROM t", r"line 1, column 18 .*now gives"),
        ("SELECT id FROM t WHERE day < CURRENT_DATE", r"column 30 .*current_date"),
        ("SELECT age(day) > INTERVAL 1 DAY AS old FROM t", "age gives"),
        ("SELECT CAST(uuid() AS TEXT) AS id FROM t", "uuid gives"),
        ("SELECT id FROM t USING SAMPLE 10%", "a sample"),
        ("SELECT id FROM t LIMIT 1", "column 24 .*LIMIT depends on the order"),
        ("SELECT DISTINCT ON (id) id, day FROM t", "DISTINCT ON depends"),
        ("SELECT string_agg(id, ',') AS ids FROM t", "string_agg depends"),
        ("SELECT row_number() OVER (PARTITION BY id) AS n FROM t", "row_number depends"),
        ("SELECT id,\n       dya FROM t", r"(?s)line 2, column 8 .*\"day\""),
        ("SELECT a.id, b.nope FROM t a, t b", "line 1, column 16"),
        ("SELECT id FROM t JOIN t b USING (nope)", "line 1, column 34"),
    ],
)
def test_a_fault_in_the_sql_is_refused_with_its_place(sql, complaint):
    with pytest.raises(DeclarationError, match=complaint) as refusal:
        Query("broken", sql, sources=[source("t", "id, day date")])
    assert str(refusal.value).startswith("Query 'broken'")


def test_sql_that_states_its_order_is_deterministic():
    sql = """
        SELECT id, 'now()' AS random, string_agg(id ORDER BY day) AS ids, sum(1) OVER () AS n,
               list_sort(list(day))[1] AS least, lag(id) OVER (ORDER BY id) AS before
        FROM t WHERE EXISTS (SELECT 1 FROM t LIMIT 1) GROUP BY id ORDER BY id LIMIT 5
    """
    assert len(Query("sound", sql, sources=[source("t", "id, day date")]).columns) == 6
