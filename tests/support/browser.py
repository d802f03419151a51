"""A real headless Chromium, driven through the DevTools protocol on loopback."""

import asyncio
import base64
import itertools
import os
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp

from tests.support.ci import IN_CI
from tests.support.shared import ROOT

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    # Pages are files or on loopback, so no name needs looking up.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
)
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}
_TIMEOUT_SECONDS = 30
NO_BROWSER = "Found no browser for the page's tests. Install Chromium or Chrome, or set CHROMIUM to its path."


def installed_browser() -> str | None:
    """Returns the path of the browser that `make test` found or unpacked, if there is one."""
    found = subprocess.run(["sh", ROOT / ".ci/browser", "--find"], capture_output=True, text=True, check=True)
    return found.stdout.strip() or None


def find_browser() -> str:
    if path := installed_browser():
        return path
    raise RuntimeError(NO_BROWSER)


def may_skip() -> bool:
    """Says whether there is no browser and none is required. One is required in CI, and where CHROMIUM names one."""
    return not (IN_CI or os.environ.get("CHROMIUM") or installed_browser())


class Tab:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._ids = itertools.count(1)
        self._events: list[dict[str, Any]] = []

    async def _receive(self) -> dict[str, Any]:
        message: dict[str, Any] = await self._socket.receive_json(timeout=_TIMEOUT_SECONDS)
        if "method" in message:
            self._events.append(message)
        return message

    async def call(self, method: str, **params: object) -> Any:
        call_id = next(self._ids)
        await self._socket.send_json({"id": call_id, "method": method, "params": params})
        while (reply := await self._receive()).get("id") != call_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def events(self, method: str) -> list[Any]:
        """Those since the page was opened."""
        return [event["params"] for event in self._events if event["method"] == method]

    async def open(self, page: str | Path, width: int = 1200, height: int = 1100) -> None:
        """`page` is a file, or a URL on loopback."""
        url = str(page) if str(page).startswith("http://") else Path(page).resolve(strict=True).as_uri()
        await self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )
        self._events.clear()
        reply = await self.call("Page.navigate", url=url)
        while not any(
            (event["name"], event["loaderId"]) == ("load", reply["loaderId"])
            for event in self.events("Page.lifecycleEvent")
        ):
            await self._receive()

    async def evaluate(self, expression: str) -> Any:
        reply = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    async def hover(self, selector: str, share: float = 0.5) -> None:
        """Move the mouse to `share` of the way across an element."""
        element = f"document.querySelector({selector!r})"
        await self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = await self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2
        await self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)

    async def drag(self, selector: str, start: float, end: float) -> None:
        """Drag the mouse from one share of the way across an element to another."""
        element = f"document.querySelector({selector!r})"
        await self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = await self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        for kind, share in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            place = {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}
            await self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    async def press(self, *keys: str) -> None:
        """Each is a character, or a name in `_KEY_CODES`."""
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                code = _KEY_CODES.get(key, 0)
                await self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=code)

    async def save_picture(self, png_path: str | Path) -> None:
        Path(png_path).write_bytes(base64.b64decode((await self.call("Page.captureScreenshot"))["data"]))


async def _devtools_port(process: subprocess.Popen[bytes], profile: Path, log: Path) -> int:
    announcement = profile / "DevToolsActivePort"
    for _ in range(_TIMEOUT_SECONDS * 20):
        if announcement.exists() and "\n" in (text := announcement.read_text()):
            return int(text.split()[0])
        if process.poll() is not None:
            break
        await asyncio.sleep(0.05)
    raise RuntimeError(f"The browser did not start: {log.read_text(errors='replace')[-2000:]}")


@asynccontextmanager
async def _running_browser() -> AsyncIterator[int]:
    # Chromium refuses to start its sandbox as root; everyone else keeps it.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        profile, log = Path(folder, "profile"), Path(folder, "log")
        command = [find_browser(), *_FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        with log.open("wb") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            yield await _devtools_port(process, profile, log)
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


@asynccontextmanager
async def browser_tab() -> AsyncIterator[Tab]:
    async with _running_browser() as port, aiohttp.ClientSession() as session:
        async with session.put(f"http://127.0.0.1:{port}/json/new?about:blank") as response:
            target = await response.json()
        async with session.ws_connect(f"ws://127.0.0.1:{port}/devtools/page/{target['id']}", max_msg_size=0) as socket:
            tab = Tab(socket)
            for domain in ("Page", "Runtime", "Network", "Log"):
                await tab.call(f"{domain}.enable")
            await tab.call("Page.setLifecycleEventsEnabled", enabled=True)
            yield tab


def screenshot(html_path: str | Path, png_path: str | Path, width: int, height: int) -> None:
    async def take() -> None:
        async with browser_tab() as tab:
            await tab.open(html_path, width, height)
            await tab.save_picture(png_path)

    asyncio.run(take())
