"""Make names from headers and file names, and tell what a name hints at."""

import keyword
import re
import unicodedata
from collections.abc import Container
from itertools import count

_ID = "id|key|code|no|nr|num|number|sku|ref|uuid|guid|isbn|ean|upc|version"


def _words(choices: str) -> re.Pattern[str]:
    return re.compile(f"(?:^|_)(?:{choices})(?:_|$)")


IDENTIFIER = re.compile(f"(?:^|_)(?:{_ID})$|^id_")
LABEL = _words("zip|zipcode|postcode|postal|phone|telephone|mobile|fax|dial|ssn|iban")
NAME = _words("name|label|title|description")
LIST = _words("master|list|data|detail|info|extract|dump|history|snapshot")
"""A word that a list of customers may have in its name, beside `customer`."""
POSITION = _words("line|seq|sequence|position|pos")
_SUMS = "amount|total|revenue|sales|paid|billed|tax|balance|net|gross|betrag|saldo|montant|importe"
MONEY = _words(f"{_SUMS}|price|cost|fee|salary")
QUANTITY = _words("quantity|qty|units")
ADDITIVE = _words(f"{_SUMS}|quantity|qty|units")
CALENDAR = re.compile("year|quarter|month|week|day|hour|minute")
DAY = _words("date|day|dt|dob|at|on|time|timestamp")
EDIT = _words("updated?|changed?|modified")
CHANGE = _words("updated?|changed?|modified|valid_from|effective|as_of|snapshot")
ASIDE = _words(
    "birth|dob|birthdate|born|hired?|hiredate|due|end|expiry|expires|valid_to|loaded|exported"
)
"""A time that is not when the record's event happened."""
PARENT = _words("parent|manager|mgr|supervisor|boss|reports_?to")
STAFF = _words("employee|emp|staff|user|agent|rep|salesperson|worker")
STAFF_ROLE = re.compile(
    "(?:^|_)(?:employee|staff|rep|agent|manager|owner|clerk|cashier|sales_?person|driver|approver"
    "|author|assignee|assigned_to|by)$"
)
"""A column such as `support_rep_id` or `approved_by`, less the word for identifier."""
MEMBER = re.compile(
    "(?:^|_)(?:employee|staff|user|agent|person|people|customer|client|patient|member|student"
    "|supplier|vendor|provider|company|product|store|branch|department|category|country)$"
)
EVENT = re.compile(
    "(?:^|_)(?:order|invoice|sale|transaction|txn|payment|claim|receipt|shipment|purchase|booking"
    "|event|visit|trip|return|refund|transfer|trade|ticket)(?:_header)?$"
)
GENERIC = re.compile(f"{_ID}|name|label|description|title|value")

IN_MODULES = ("schemas", "rules", "staging", "dimensions", "facts", "star", "defs")
"""The names that a project's modules use already."""


def snake(text: str) -> str:
    """`Order ID` and `orderId` give `order_id`."""
    text = unicodedata.normalize("NFKC", text).replace("%", " pct ").replace("#", " no ")
    return "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", text).lower()))


def column_name(header: str, position: int) -> str:
    name = snake(header)
    name = f"column_{name}" if name[:1].isdigit() else name
    return name if name.isidentifier() else f"column_{position}"


def table_name(text: str, otherwise: str) -> str:
    """A name that a source, a table or a role can have."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return snake(letters).lstrip("0123456789_") or otherwise


def free(name: str, taken: Container[str]) -> str:
    """The name, numbered if it is taken, or with `_` after it if Python keeps it."""
    name += "_" * keyword.iskeyword(name)
    numbered = (name if n == 1 else f"{name.rstrip('_')}_{n}" for n in count(1))
    return next(each for each in numbered if each not in taken)


def singular(name: str) -> str:
    for ending, replacement in (
        ("ies$", "y"),
        ("(ss|x|ch|sh|tus)es$", r"\1"),
        ("(?<![sui])s$", ""),
    ):
        if re.search(f"..{ending}", name):
            return re.sub(ending, replacement, name)
    return name


def stem(name: str) -> str:
    """What an identifier identifies: `customer` for `customer_id`."""
    return IDENTIFIER.sub("", name)
