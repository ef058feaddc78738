"""Who and what the claims are about."""

from assets import staging
from warehouse import Dimension, Reference

network = Dimension("network", staging.networks, key="network_id")

provider = Dimension(
    "provider",
    staging.providers,
    key="provider_id",
    references=[Reference(network, "network_id")],
)

patient = Dimension(
    "patient",
    staging.patients,
    key="patient_id",
    changed_at="updated_at",
    type2=["state", "plan"],
)

diagnosis = Dimension("diagnosis", staging.diagnoses, key="code")
