"""The HTTP side: a few fixed files, and JSON requests from this page alone."""

from __future__ import annotations

import json
import secrets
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
from bnframe_plugins.explorer.editor import Editor
from bnframe_plugins.explorer.requests import Message
from bnframe_plugins.explorer.session import Session, StaleError

MAX_REQUEST = 2**20  # bytes

_PAGE = resources.files("bnframe_plugins.explorer") / "page"
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}

# The methods that the page may call, each at /api/NAME.
_SESSION_METHODS = ("network", "layout", "query", "table", "why", "explanation", "download")
_EDITOR_METHODS = ("network", "grid", "edit", "arrange", "undo", "redo", "save")

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}


def application(served: Session | Editor) -> Starlette:
    """The web application for a session or an editor.

    Checking Host stops DNS rebinding, and checking Origin stops other sites' scripts. An editor
    writes files, so its token must also keep out the other users of this machine.
    """

    async def serve_call(request: Request) -> Response:
        our_origin = f"http://{request.headers['host']}"
        if request.headers.get("origin", our_origin) != our_origin:
            return _refusal("requests must come from the explorer's own page", 403)
        token = request.headers.get("x-token", "").encode()
        if isinstance(served, Editor) and not secrets.compare_digest(token, served.token.encode()):
            return _refusal("Open the whole address that the editor printed, with its token.", 403)
        body = b""
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_REQUEST:
                return _refusal(f"a request may hold {MAX_REQUEST:,} bytes", 413)
        try:
            message = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            return _refusal("a request must be a JSON object", 400)
        return await _call(served, request.url.path.removeprefix("/api/"), message)

    methods = {*_SESSION_METHODS, *(_EDITOR_METHODS if isinstance(served, Editor) else ())}
    files = [file.name for file in _PAGE.iterdir() if _media_type(file.name)]
    routes = [Route(f"/{name}", _serve_file) for name in ("", *files)]
    routes += [Route(f"/api/{method}", serve_call, methods=["POST"]) for method in methods]
    host_check = Middleware(
        TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False
    )
    return Starlette(routes=routes, middleware=[host_check])


def _media_type(name: str) -> str | None:
    return _MEDIA_TYPES.get(name.rpartition(".")[2])


async def _serve_file(request: Request) -> Response:
    name = request.url.path.removeprefix("/") or "index.html"
    return Response((_PAGE / name).read_bytes(), headers=_HEADERS, media_type=_media_type(name))


async def _call(served: Session | Editor, method: str, message: Message) -> Response:
    """Run a method, and turn its result or its error into a response."""
    session = served.session if isinstance(served, Editor) else served
    owner = served if method in _EDITOR_METHODS else session
    try:
        if method != "network":
            session.check_version(message)
        reply = await run_in_threadpool(getattr(owner, method), message)
    except StaleError:
        return _refusal("The network has changed since this page was drawn.", 409)
    except BnframeError as error:
        return JSONResponse(session.refusal(error, message), 422, _HEADERS)
    if method == "download":
        content, losses = reply
        headers = _HEADERS | {"X-Losses": quote("; ".join(losses))}
        return Response(content, headers=headers, media_type="application/octet-stream")
    return JSONResponse(reply, headers=_HEADERS)


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"error": message}, status, _HEADERS)
