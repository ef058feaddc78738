"""A small star with something wrong in every way, and its page served on a free port."""

import html
import re
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.harness import source
from warehouse import Dimension, Fact, Reference
from warehouse.steward.server import Server
from warehouse.steward.visit import Steward


def declare(site, not_found="placeholder", rules=(), audits=(), **settings):
    customers = source("customers", "customer, city")
    customer = Dimension("customer", customers, key="customer", type2=["city"])
    sales = source("sales", "id, customer, day date, units int", **settings)
    references = [Reference(customer, "customer", not_found=not_found)]
    fact = Fact("sales", sales, key="id", date="day", references=references, rules=rules)
    site.declare([customer], [fact], audits=audits)


def sales(good, bad=0, name="S"):
    """Records of customer A, of which the first `bad` have units that cannot be read."""
    return [f"{name}{n},A,2025-01-01,{'many' if n < bad else 1}" for n in range(good + bad)]


def days_ago(days):
    return {"now": datetime.now(UTC).replace(tzinfo=None) - timedelta(days)}


def words_of(page):
    """What a page says, with a space between cells."""
    body = re.sub("</(td|th|b|p|h1|h2|small|span)>", " ", page.partition("<body>")[2])
    return re.sub(r" (?=[.,])", "", " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split()))


class Client:
    def __init__(self, address):
        self.address = urlsplit(address)

    def ask(self, target, form=None, **headers):
        """Returns the status and the text. A target without a query gets the token."""
        connection = HTTPConnection(self.address.netloc, timeout=300)
        target = target if "?" in target else f"{target}?{self.address.query}"
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("POST" if form else "GET", target, form and urlencode(form), headers)
        self.response = connection.getresponse()
        return self.response.status, self.response.read().decode()

    def get(self, path, **given):
        status, text = self.ask(f"{path}?{urlencode(given)}&{self.address.query}")
        assert status == 200, text
        return text

    def confirming(self, page):
        """The address that confirms the action of this page's first form."""
        action = html.unescape(re.search('action="(/preview[^"]*)"', page)[1])
        return action.replace("/preview", "/confirm")


@contextmanager
def served(site):
    """Yields the page's address."""
    patterns = {one.name: one.files for one in site.star.sources}
    steward = Steward(site.star, site.project, patterns, lambda asked: site.attempt(**vars(asked)))
    server = Server(steward, 0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.address
    finally:
        server.stop()
        thread.join()
