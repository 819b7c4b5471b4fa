"""The program, and a server of it for one test or one class of tests."""

import http.client
import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PROGRAM = os.environ["FABRICAST"]
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# Runs for far longer than any test waits.
ENDLESS: dict[str, Any] = {
    "fabric": "dual-switch-144",
    "model": "llama-3.1-8b",
    "input": 2000,
    "output": 2000,
    "concurrency": list(range(20_000, 21_000)),
    "threads": 2,
}


class Server:
    def __init__(self, *flags: str, folder: Path | None = None) -> None:
        self.process = subprocess.Popen(
            [PROGRAM, "serve", *flags], stdout=subprocess.PIPE, text=True, cwd=folder
        )
        assert self.process.stdout
        self.address = urlsplit(self.process.stdout.readline().strip())

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def send(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.address.netloc, timeout=120)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def post(
        self, command: str, keywords: object, headers: Mapping[str, str] | None = None
    ) -> tuple[int, Any]:
        status, body = self.send("POST", f"/api/{command}", json.dumps(keywords).encode(), headers)
        return status, json.loads(body)
