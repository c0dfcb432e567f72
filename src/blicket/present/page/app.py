"""The three tabs as one Shiny application, closed to every other site."""

from pathlib import Path

from shiny import App, Inputs, Outputs, Session, reactive, ui
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blicket.present.page import box, machine, upload

# The browser itself then refuses anything from the network.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'self'"


def application() -> ASGIApp:
    page = ui.page_fluid(
        ui.head_content(
            ui.tags.link(rel="icon", href="data:,"),
            ui.tags.link(rel="stylesheet", href="static/page.css"),
            ui.tags.script(src="static/page.js"),
        ),
        ui.busy_indicators.use(spinners=False, pulse=True, fade=False),
        ui.tags.main(
            ui.h1("blicket"),
            ui.navset_underline(
                ui.nav_panel("Machine", machine.panel()),
                ui.nav_panel("Box of balls", box.panel()),
                ui.nav_panel("Report", upload.panel()),
            ),
        ),
        title="blicket",
        lang="en",
    )
    return _local_only(App(page, _server, static_assets={"/static": Path(__file__).parent / "static"}))


def _server(input: Inputs, output: Outputs, session: Session) -> None:
    built = {"machine": machine.server(input, output), "box": box.server(input, output)}
    upload.server(input, session, built)

    @reactive.effect(priority=-1)
    @reactive.event(input.moved)
    async def _acknowledge() -> None:
        # A dragged slider waits for this, so that positions it has already left are never computed.
        await session.send_custom_message("drawn", {})


def _local_only(app: ASGIApp) -> ASGIApp:
    """Loopback alone is not enough: any site open in the same browser could still call the server."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = _POLICY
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
