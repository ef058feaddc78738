"""Where records come from. Each source reads the files in landing/<name>/."""

from checks import schemas
from warehouse import Query, Source

networks = Source("networks", schemas.Networks, system="credentialing")
providers = Source("providers", schemas.Providers, system="credentialing")
diagnoses = Source("diagnoses", schemas.Diagnoses, system="reference")
patients = Source(
    "patients",
    schemas.Patients,
    system="enrolment",
    on_error={"email": "flag", "birth_date": "flag"},
)
claims = Source(
    "claims",
    schemas.Claims,
    system="billing",
    not_future=["created_at"],
    on_error={"units": "flag", "created_at": "flag"},
)
claim_diagnoses = Source("claim_diagnoses", schemas.ClaimDiagnoses, system="billing")
payments = Source("payments", schemas.Payments, system="remittance", key="claim_id")

# A payment that comes weeks later fills in the claim that it joins.
paid_claims = Query(
    "paid_claims",
    "SELECT claims.*, paid, paid_date FROM claims LEFT JOIN payments USING (claim_id)",
    sources=[claims, payments],
)
