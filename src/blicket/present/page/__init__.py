"""The live page. It is a client of the public library, like any user's script.

The browser holds the work, as a link, and sends it here with each action. The reply is the new link and the
screen for it. So Undo is an earlier link, and a restarted server needs nothing but the uploads again.

| modules | job |
|---|---|
| `work`, `tasks`, `drafts`, `comparisons` | what is being edited, and the study that it amounts to |
| `actions`, `study_actions`, `data_actions` | what each control does |
| `beliefs`, `reading`, `screens`, `messages`, `templates/` | what is shown |
| `orders`, `jobs`, `worker` | long work, in a process that can be stopped |
| `app`, `visits`, `static/` | the server, each tab's uploads, and the browser's side |
"""

import os
import signal
import socket
import tempfile
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from blicket.errors import BlicketError, require

USUAL_PORT = 8642  # links and the browser's saved work belong to one address, so it should not vary
_LOOPBACK = "127.0.0.1"


def explore(*, port: int = 0, browser: bool = True) -> None:
    """Serve the live page, to this computer only, until interrupted.

    Parameters
    ----------
    port
        0 is 8642, or any free port if that is taken.
    browser
        Whether to open the page in your browser.

    Examples
    --------
    >>> import blicket
    >>> blicket.explore(port=8000)  # doctest: +SKIP
    """
    uvicorn, *_ = (require(module, "explore") for module in ("uvicorn", "starlette", "websockets"))
    from blicket.present.page.app import application

    with _listen(port) as listener, tempfile.TemporaryDirectory(prefix="blicket-") as folder:
        settings = {"log_level": "warning", "timeout_graceful_shutdown": 5, "ws_per_message_deflate": False}
        server = uvicorn.Server(uvicorn.Config(application(Path(folder)), **settings))
        # A notebook already runs an event loop in this thread, so the server gets its own.
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        thread.start()
        with suppress(KeyboardInterrupt), _ending_as_interrupt():
            print(f"The page is at {address} (Ctrl+C stops it)", flush=True)
            if browser:
                webbrowser.open(address)
            while thread.is_alive():
                # After an interrupted join, the next would not wait for jobs to be stopped.
                time.sleep(0.2)
        server.should_exit = True
        thread.join(10)


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise BlicketError(f"the port cannot be {port}. Give one from 1024 to 65535, or leave it out.")
    try:
        listener = socket.create_server((_LOOPBACK, port or USUAL_PORT))
    except OSError as error:
        if port:
            reason = os.strerror(error.errno or 0)
            raise BlicketError(
                f"port {port} cannot be used ({reason}). Give another, or leave it out."
            ) from None
        listener = socket.create_server((_LOOPBACK, 0))
    # Small messages must go at once, or each redraw waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _ending_as_interrupt() -> Iterator[None]:
    """Treat a closed terminal like Ctrl+C, so that it too leaves no uploads behind."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
