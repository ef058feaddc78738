"""Tables for readers, built from the star and published with it."""

from warehouse import Mart

monthly_spend = Mart(
    "monthly_spend",
    """
    SELECT d.year, d.month, coalesce(p.plan, 'not enrolled') AS plan,
           count(*) AS claims, sum(f.billed) AS billed, sum(f.paid) AS paid
    FROM fact_claims AS f
    JOIN dim_date AS d ON d.date_key = f.date_key
    JOIN dim_patient AS p ON p.patient_key = f.patient_key
    GROUP BY 1, 2, 3
    """,
)
