"""Headless Chromium, driven through its DevTools pipe: JSON messages that end with a NUL."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TIMEOUT_S = 120
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    # The browser's own services stay off the network too.
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # Chromium refuses to start as root with its sandbox, and it opens only our own pages.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    """One tab. events holds what the browser has said unasked since the page was opened."""

    def __init__(self, home: Path) -> None:
        assert CHROMIUM
        its_input, self.to_browser = os.pipe()
        self.from_browser, its_output = os.pipe()

        def take_descriptors() -> None:
            spare = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (its_input, its_output)]
            os.dup2(spare[0], 3)
            os.dup2(spare[1], 4)

        self.log = home / "chromium.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [CHROMIUM, *FLAGS, f"--user-data-dir={home}", "about:blank"],
                preexec_fn=take_descriptors,
                close_fds=False,
                stdout=log,
                stderr=log,
                env=os.environ | {"HOME": str(home)},
            )
        os.close(its_input)
        os.close(its_output)
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.call(
            "Browser.grantPermissions",
            permissions=["clipboardReadWrite", "clipboardSanitizedWrite"],
        )
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        os.close(self.to_browser)  # which makes it quit
        os.close(self.from_browser)
        try:
            self.process.wait(TIMEOUT_S)
        finally:
            self.process.kill()

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            is_ready = select.select([self.from_browser], [], [], TIMEOUT_S)[0]
            more = os.read(self.from_browser, 1 << 20) if is_ready else b""
            assert more, f"Chromium does not answer:\n{self.log.read_text()}"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        os.write(self.to_browser, json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, (method, reply)
        return reply["result"]

    def evaluate(self, expression: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for(self, expression: str) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def look(self, width: int = 1200, scheme: str = "light", media: str = "screen") -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", media=media, features=features)

    def open(self, page: Path, runs_scripts: bool = True, **look: Any) -> None:
        self.look(**look)
        self.call("Emulation.setScriptExecutionDisabled", value=not runs_scripts)
        self.events = []
        loader = self.call("Page.navigate", url=page.resolve().as_uri())["loaderId"]
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        while not any(
            event["params"].get("loaderId") == loader and event["params"].get("name") == "load"
            for event in self.events
        ):
            self.receive()
        if runs_scripts:
            self.settle()

    def settle(self) -> None:
        self.evaluate("new Promise(go => requestAnimationFrame(() => requestAnimationFrame(go)))")

    def complaints(self) -> list[dict[str, Any]]:
        """Errors, console output, dialogs and what the Content-Security-Policy refused."""
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return [e for e in self.events if e["method"] in (*kinds, "Page.javascriptDialogOpening")]

    def requests(self) -> list[str]:
        sent = [e["params"] for e in self.events if e["method"] == "Network.requestWillBeSent"]
        return [each["request"]["url"] for each in sent]

    def box(self, selector: str, scrolls: bool = True) -> dict[str, float]:
        """Where the first such element is in the window."""
        node = f"document.querySelector({json.dumps(selector)})"
        if scrolls:
            self.evaluate(f"{node}.scrollIntoView({{block: 'nearest'}})")
        box: dict[str, float] = self.evaluate(f"{node}.getBoundingClientRect().toJSON()")
        return box

    def mouse(self, kind: str, x: float, y: float, **params: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)

    def click(self, selector: str) -> None:
        box = self.box(selector)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, x, y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def screenshot(self, path: Path, selector: str = "html", until: str | None = None) -> None:
        """Of one element, or of as much of it as lies above another."""
        self.evaluate("scrollTo(0, 0)")
        box = self.box(selector, scrolls=False)
        if until:
            box["height"] = self.box(until, scrolls=False)["top"] - box["top"] + 4
        clip = {key: box[key] for key in ("x", "y", "width", "height")} | {"scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))
