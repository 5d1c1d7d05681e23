"""The HTTP side: a few fixed files, and JSON requests from this page alone."""

from __future__ import annotations

import json
from importlib import resources
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bnframe import BnframeError
from bnframe_plugins.explorer.session import Session

MAX_REQUEST = 2**20  # bytes

_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{
        f"/{name}.js": (f"{name}.js", "text/javascript")
        for name in ("main", "board", "panel", "view")
    },
}
_METHODS = ("network", "layout", "query", "table", "why", "explanation", "download")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def application(session: Session) -> Starlette:
    """Checking Host stops DNS rebinding, and checking Origin stops other sites' scripts."""

    async def file(request: Request) -> Response:
        name, kind = _FILES[request.url.path]
        content = resources.files("bnframe_plugins.explorer").joinpath(f"page/{name}").read_bytes()
        return Response(content, headers=_HEADERS, media_type=kind)

    async def call(request: Request) -> Response:
        own = f"http://{request.headers['host']}"
        if request.headers.get("origin", own) != own:
            return _refusal("requests must come from the explorer's own page", 403)
        body = b""
        async for piece in request.stream():
            if len(body := body + piece) > MAX_REQUEST:
                return _refusal(f"a request may hold {MAX_REQUEST:,} bytes", 413)
        try:
            message = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            return _refusal("a request must be a JSON object", 400)
        try:
            reply = await run_in_threadpool(
                getattr(session, request.url.path.removeprefix("/api/")), message
            )
        except BnframeError as error:
            return JSONResponse(
                {"error": str(error), "conflict": getattr(error, "conflict", ())}, 422, _HEADERS
            )
        if isinstance(reply, tuple):
            headers = _HEADERS | {"X-Losses": quote("; ".join(reply[1]))}
            return Response(reply[0], headers=headers, media_type="application/octet-stream")
        return JSONResponse(reply, headers=_HEADERS)

    routes = [Route(path, file) for path in _FILES]
    routes += [Route(f"/api/{method}", call, methods=["POST"]) for method in _METHODS]
    hosts = Middleware(
        TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False
    )
    return Starlette(routes=routes, middleware=[hosts])


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status, _HEADERS)
