"""The report as a browser shows it."""

import duckdb


def cells(page, section):
    """The rows of a section's first table. Of each cell, its first word."""
    rows = page.locator(f"#{section} table").first.locator("tr:has(td)").all()
    texts = [row.locator("td:not(:has(.bar))").all_inner_texts() for row in rows]
    return [[text.split()[0].replace(",", "") for text in row] for row in texts]


def test_its_figures_are_those_of_the_tables_and_it_fetches_nothing(sample, page):
    sample.run("report")
    report = sample.root / "data" / "report.html"
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not complaints

    with duckdb.connect(sample.root / "data" / "warehouse.duckdb", read_only=True) as database:

        def rows(query):
            return [list(map(str, row)) for row in database.sql(query).fetchall()]

        assert cells(page, "sources") == rows(
            """
            SELECT target_table, count(*), count(*) FILTER (severity = 'Fatal')
            FROM quality.error_event GROUP BY 1 ORDER BY 2 DESC
            """
        )
        columns = rows(
            """
            SELECT target_table || '.' || column_name, count(*) FROM quality.error_event_detail
            WHERE column_name IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 8
            """
        )
        assert [row[:2] for row in cells(page, "columns")[:8]] == columns
        ((fatal,),) = rows("SELECT count(*) FROM quality.error_event WHERE severity = 'Fatal'")
        assert page.locator("nav a[href='#trend'] strong").inner_text() == fatal
        (flagged,) = rows(
            """
            SELECT count(*) FILTER (is_flagged), count(*)
            FROM presentation.fact_claims JOIN presentation.dim_audit USING (audit_key)
            """
        )
        assert cells(page, "flagged")[0][2:] == flagged
        (waiting,) = rows(
            """
            SELECT count(DISTINCT patient_key), count(*) FROM presentation.fact_claims
            JOIN presentation.dim_patient USING (patient_key) WHERE is_placeholder
            """
        )
        assert cells(page, "late")[0][:4] == ["dim_patient", "fact_claims", *waiting]
        rules = rows("SELECT DISTINCT target_table || '.' || rule FROM quality.rule_verdict")
    assert sorted(
        [name] for name in page.locator("#rules figcaption b").all_inner_texts()
    ) == sorted(rules)
    widths = page.locator("#rules img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert len(widths) == len(rules) and all(widths)
