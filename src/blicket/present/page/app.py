"""The server: a socket for each tab, its uploads and its results, closed to every other site."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from blicket.present.page import screens
from blicket.present.page.jobs import is_full_disk
from blicket.present.page.visits import Visit, Visits

# The browser itself then refuses anything from the network, and any script but the page's own files.
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'self'"
    ),
    "cache-control": "no-store",  # a report holds people's answers
    "x-content-type-options": "nosniff",
}


def application(folder: Path) -> ASGIApp:
    """The page, which keeps uploads and results under `folder`."""
    visits = Visits(folder)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, object]]:
        # The library's caches are not made for threads, so one screen is drawn at a time.
        yield {"visits": visits, "turn": asyncio.Lock()}
        visits.close()

    routes = [
        WebSocketRoute("/socket", _converse),
        Route("/visits/{token}/uploads/{id}", _receive_upload, methods=["PUT"]),
        Route("/visits/{token}/results/{kind}/{run}/{name}", _send_result),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return _local_only(Starlette(routes=routes, lifespan=lifespan))


async def _converse(socket: WebSocket) -> None:
    await socket.accept()
    async with socket.state.visits.attend(socket.query_params.get("visit", "")) as visit:
        with suppress(WebSocketDisconnect):
            async for text in socket.iter_text():
                request = msgspec.json.decode(text, type=screens.Request)
                async with socket.state.turn:
                    reply = await run_in_threadpool(screens.respond, request, visit)
                await socket.send_text(msgspec.json.encode(reply).decode())


def _visit(request: Request) -> Visit:
    if (visit := request.state.visits.find(request.path_params["token"])) is None:
        raise HTTPException(404, "This has been removed. Go back to the page, and make it again.")
    return visit


async def _receive_upload(request: Request) -> Response:
    """Only a file that an action has announced is taken, so its name and size are already checked."""
    visit = _visit(request)
    upload = next((each for each in visit.data.files if each.id == request.path_params["id"]), None)
    if upload is None:
        raise HTTPException(404)
    content = bytearray()
    with suppress(ClientDisconnect):
        async for chunk in request.stream():
            content += chunk
            if len(content) > upload.size:
                break
    if len(content) != upload.size:
        raise HTTPException(400)
    try:
        visit.store(upload, bytes(content))
    except OSError as error:
        if not is_full_disk(error):
            raise
        raise HTTPException(507) from None  # Insufficient Storage
    return Response(status_code=204)


async def _send_result(request: Request) -> Response:
    kind, run, name = (request.path_params[part] for part in ("kind", "run", "name"))
    job = _visit(request).jobs.get(kind)
    if job is None or job.folder.name != run or name not in job.status().files:
        raise HTTPException(404, "This has been replaced. Go back to the page for the latest.")
    # The exported experiment has scripts, so nothing but the report is ever shown from this address.
    return FileResponse(job.folder / name, filename=None if name == "report.html" else name)


def _local_only(app: ASGIApp) -> ASGIApp:
    """Loopback alone is not enough: any site open in the same browser could still call the server."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await app(scope, receive, with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse("Open the address that blicket printed.", 403)(scope, receive, send)

    return guarded


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    local = host.partition(":")[0] in ("127.0.0.1", "localhost")
    return local and headers.get("origin") in (None, f"http://{host}")
