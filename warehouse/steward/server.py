"""Serve the page to one person's browser, and to no other site that is open in it.

Every request must name this machine as its host, and carry the token of the printed address. No
cookie is used, since a browser would send that to every other port of this machine too.
"""

import secrets
import socket
from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl, urlencode

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from warehouse.problems import Problem
from warehouse.steward import deciding, screens
from warehouse.steward.visit import Steward, Visit

HOST = "127.0.0.1"
_MOST_BYTES = 8 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Server:
    """It listens from the start, so its `address` can be opened before `run` is called."""

    def __init__(self, steward: Steward, port: int) -> None:
        self._steward, self._token = steward, secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            message = f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            raise Problem(message) from None
        self.address = f"http://{HOST}:{self._socket.getsockname()[1]}{self._url('/')}"
        routes = [
            Route(path, partial(self._answer, screen), methods=[method])
            for method, listed in (("GET", screens.SCREENS), ("POST", deciding.STEPS))
            for path, screen in listed.items()
        ]
        # The log of requests would hold the token, and keys that were searched for.
        config = uvicorn.Config(Starlette(routes=routes), log_config=None, access_log=False)
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def _url(self, path: str, **given: object) -> str:
        kept = {name: value for name, value in given.items() if value is not None}
        return f"{path}?{urlencode(kept | {'token': self._token}, doseq=True)}"

    async def _answer(self, screen: Callable[[Visit], Response], request: Request) -> Response:
        response = self._refusal(request)
        if response is None:
            form = parse_qsl((await request.body()).decode(errors="replace"), True)
            given = QueryParams([*request.query_params.multi_items(), *form])
            visit = Visit(self._steward, request.url.path, given, self._url)
            response = await run_in_threadpool(visit.show, screen)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        token = request.query_params.get("token", "")
        if host.partition(":")[0] not in (HOST, "localhost"):
            return PlainTextResponse(f"This page answers only as {HOST}.", 403)
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return PlainTextResponse("Open the whole address that the page printed.", 403)
        is_foreign = headers.get("origin", f"http://{host}") != f"http://{host}"
        is_foreign |= headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if request.method == "POST" and is_foreign:
            return PlainTextResponse("Another site cannot act on this page.", 403)
        if int(headers.get("content-length", 0)) > _MOST_BYTES:
            return PlainTextResponse("The form is too large.", 413)
        return None
