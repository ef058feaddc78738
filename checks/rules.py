"""Checks that look beyond one record: at each day's volume, and at the whole staged star."""

from warehouse import Audit, seven_rules

claim_rules = seven_rules("billed")

overpaid = Audit("overpaid", "SELECT claim_id, billed, paid FROM fact_claims WHERE paid > billed")
