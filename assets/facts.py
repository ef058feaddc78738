"""What is measured."""

from assets import staging
from assets.dimensions import diagnosis, patient, provider
from checks.rules import claim_rules
from warehouse import Bridge, Fact, Reference

claims = Fact(
    "claims",
    staging.paid_claims,
    key="claim_id",
    date="service_date",
    dates={"paid": "paid_date"},
    references=[
        Reference(patient, "patient_id"),  # A patient who has not enrolled yet gets a placeholder.
        Reference(provider, "provider_id", not_found="unknown"),
    ],
    rules=claim_rules,
)

claim_diagnoses = Bridge(
    "claim_diagnoses",
    staging.claim_diagnoses,
    references=[Reference(diagnosis, "code")],
    weight="weight",
)
