"""One Pandera schema for each source."""

from datetime import date, datetime
from typing import Annotated

import pandera.polars as pa
import polars as pl

Money = Annotated[pl.Decimal, 12, 2]


class Networks(pa.DataFrameModel):
    network_id: str
    network: str


class Providers(pa.DataFrameModel):
    provider_id: str
    provider: str
    specialty: str
    network_id: str


class Patients(pa.DataFrameModel):
    patient_id: str
    email: str = pa.Field(str_matches=r"^[^@]+@[^@]+$")
    birth_date: date
    state: str
    plan: str = pa.Field(isin=["bronze", "silver", "gold"])
    updated_at: datetime


class Diagnoses(pa.DataFrameModel):
    code: str
    diagnosis: str


class Claims(pa.DataFrameModel):
    claim_id: str
    patient_id: str = pa.Field(nullable=True)
    provider_id: str
    service_date: date
    units: int = pa.Field(ge=1)
    billed: Money = pa.Field(ge=0)
    created_at: datetime


class Payments(pa.DataFrameModel):
    claim_id: str
    paid: Money = pa.Field(ge=0)
    paid_date: date


class ClaimDiagnoses(pa.DataFrameModel):
    claim_id: str
    code: str
    weight: float = pa.Field(gt=0, le=1)
