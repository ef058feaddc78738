"""The health-claims star."""

from assets.dimensions import diagnosis, network, patient, provider
from assets.facts import claim_diagnoses, claims
from assets.presentation import monthly_spend
from checks.rules import overpaid
from warehouse import Warehouse

star = Warehouse(
    dimensions=[network, provider, patient, diagnosis],
    facts=[claims],
    bridges=[claim_diagnoses],
    marts=[monthly_spend],
    audits=[overpaid],
)
defs = star.definitions()
