"""The flights that left New York in 2013."""

from checks import Airlines, Airports, Flights, Planes
from warehouse import CountNearAverage, Dimension, Fact, NullShare, Reference, Source, Warehouse

airline = Dimension("airline", Source("airlines", Airlines), key="carrier")
airport = Dimension("airport", Source("airports", Airports, nulls=["NA"]), key="faa")
plane = Dimension("plane", Source("planes", Planes), key="tailnum")

flights = Fact(
    "flights",
    Source("flights", Flights, nulls=["NA"]),
    key=["time_hour", "carrier", "flight"],
    date="time_hour",
    references=[
        Reference(airline, "carrier"),
        Reference(plane, "tailnum"),
        Reference(airport, "origin", role="origin"),
        Reference(airport, "dest", role="destination"),
    ],
    rules=[CountNearAverage(), NullShare("dep_time", below=0.3)],
)

star = Warehouse(dimensions=[airline, airport, plane], facts=[flights], timezone="America/New_York")
defs = star.definitions()
