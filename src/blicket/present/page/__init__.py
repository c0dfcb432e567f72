"""The live page. It is a client of the public library, like any user's script."""

import os
import socket
import threading
import time
import webbrowser
from contextlib import suppress

from blicket.errors import BlicketError, require

_LOOPBACK = "127.0.0.1"


def explore(*, port: int = 0, browser: bool = True) -> None:
    """Serve the live page, to this computer only, until interrupted.

    Parameters
    ----------
    port
        0 is any free port.
    browser
        Whether to open the page in your browser.

    Examples
    --------
    >>> import blicket
    >>> blicket.explore(port=8000)  # doctest: +SKIP
    """
    require("shiny", "explore")
    import uvicorn

    from blicket.present.page.app import application

    if not 0 <= port <= 65535:
        raise BlicketError(f"the port cannot be {port}. Give one from 1024 to 65535, or leave it out.")
    server = uvicorn.Server(uvicorn.Config(application(), log_level="warning", timeout_graceful_shutdown=5))
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise BlicketError(f"port {port} cannot be used ({reason}). Give another, or leave it out.") from None
    # Small messages must go at once, or each redraw waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A notebook already runs an event loop in this thread, so the server gets its own.
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
    with listener:
        thread.start()
        with suppress(KeyboardInterrupt):
            print(f"The page is at {address} (Ctrl+C stops it)", flush=True)
            if browser:
                webbrowser.open(address)
            while thread.is_alive():
                # After an interrupted join, the next would not wait for uploads to be removed.
                time.sleep(0.2)
        server.should_exit = True
        thread.join(10)
