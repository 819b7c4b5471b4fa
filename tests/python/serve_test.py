"""What `fabricast serve` refuses, and that it goes on answering."""

import base64
import gzip
import json
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support import ENDLESS, EXAMPLES, PROGRAM, Server

SMALL = {"fabric": "hgx-h100", "model": "qwen3-32b", "input": 64, "output": 8, "concurrency": 2}


class ServeTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.server = Server(folder=self.folder)
        self.addCleanup(self.server.stop)

    def tearDown(self) -> None:
        self.assertEqual(self.server.post("predict", SMALL)[0], 200)

    def refused(self, command: str, keywords: object) -> str:
        status, answer = self.server.post(command, keywords)
        self.assertEqual(status, 400, answer)
        return str(answer["error"])

    def test_it_listens_on_the_loopback_address_alone(self) -> None:
        port = self.server.address.port
        sockets = [
            line.split()
            for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()
        ]
        listening = [it[1] for it in sockets if it[3] == "0A" and it[1].endswith(f":{port:04X}")]
        self.assertEqual(listening, [f"0100007F:{port:04X}"])
        second = subprocess.run(
            [PROGRAM, "serve", "--port", str(port)], capture_output=True, text=True, timeout=60
        )
        self.assertEqual(second.returncode, 2)
        self.assertIn("already in use", second.stderr)

    def test_other_sites_are_refused(self) -> None:
        port = self.server.address.port
        for headers in (
            {"Host": f"other.example:{port}"},
            {"Host": f"127.0.0.1.other.example:{port}"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            with self.subTest(headers):
                self.assertEqual(self.server.post("list", {}, headers)[0], 403)
                self.assertEqual(self.server.send("GET", "/", None, headers)[0], 403)
        own = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
        self.assertEqual(self.server.post("list", {}, own)[0], 200)

    def test_bad_requests_get_a_message(self) -> None:
        for body in (b"", b"{", b"[]", b"7", b"\xff\xfe", b"[" * 100_000, b'{"files": 1}'):
            with self.subTest(body[:9]):
                status, answer = self.server.send("POST", "/api/predict", body)
                self.assertEqual(status, 400)
                self.assertTrue(json.loads(answer)["error"])
        self.assertIn("unknown command", self.refused("serve", {}))
        self.assertIn("--input", self.refused("predict", {**SMALL, "input": -1}))
        self.assertIn("base64", self.refused("list", {"files": {"a": {"base64": "!!!!"}}}))
        too_large = {**SMALL, "fabric": "dgx1-v100", "model": "llama-3.1-405b"}
        self.assertEqual(self.server.post("predict", too_large)[1]["kind"], "does_not_fit")
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        self.assertEqual(self.server.send("POST", "/api/list", b"", form)[0], 400)
        self.assertEqual(self.server.send("DELETE", "/api/list")[0], 405)
        (self.folder / "mine.js").write_text("")
        for path in ("/mine.js", "/../mine.js", "/api/list"):
            self.assertEqual(self.server.send("GET", path)[0], 404)

    def test_size_is_limited_however_the_body_comes(self) -> None:
        body = b" " * (33 << 20) + b"{}"
        packed = {"Content-Encoding": "gzip"}
        self.assertEqual(self.server.send("POST", "/api/list", body)[0], 413)
        self.assertEqual(self.server.send("POST", "/api/list", iter([body]))[0], 413)
        status, answer = self.server.send("POST", "/api/list", gzip.compress(body), packed)
        # An HTTP library without zlib refuses it sooner.
        reason = {413: "larger than 32 MiB", 400: "cannot be unpacked"}[status]
        self.assertIn(reason, json.loads(answer)["error"])

    def test_no_key_tells_whether_a_file_or_folder_exists(self) -> None:
        def requests(path: str) -> list[tuple[str, dict[str, Any]]]:
            extends = {"own.toml": f"extends = '{path}'"}
            plan = f"model = 'qwen3-32b'\n[[workload]]\nrequests = '{path}'\n[[candidate]]"
            return [
                *(("predict", {**SMALL, key: path}) for key in ("fabric", "model", "calibration")),
                ("predict", {"fabric": "hgx-h100", "model": "qwen3-32b", "requests": path}),
                ("show", {"fabric": "own.toml", "files": extends}),
                ("plan", {"plan": "own.toml", "files": {"own.toml": plan}}),
                ("plan", {"plan": path}),
                ("compare", {"scenario": path}),
                ("inspect", {"file": path}),
                ("import", {"file": path, "output": path}),
                ("calibrate", {"file": path, "fabric": "hgx-h100", "output": "out.toml"}),
                ("replay", {"schedule": path, "fabric": "hgx-h100"}),
                ("validate", {"dir": path}),
            ]

        paths = ["f.toml", str(self.folder / "f.toml"), "./f", "./folder"]
        asked = [request for path in paths for request in requests(path)]
        without = [self.refused(*request) for request in asked]
        (self.folder / "f.toml").write_text("extends = 'hgx-h100'\n[calibration]")
        (self.folder / "folder").symlink_to(EXAMPLES / "measurements")
        self.assertEqual([self.refused(*request) for request in asked], without)

    def test_outputs_come_back_and_are_not_written(self) -> None:
        (self.folder / "kept.html").write_text("mine")
        keywords = {**SMALL, "fabric": ["hgx-h100", "hgx-h200"]}
        _, answer = self.server.post("compare", {**keywords, "report": "kept.html", "trace": "t"})
        self.assertEqual(set(answer["output_files"]), {"kept.html", "t"})
        self.assertEqual([path.read_text() for path in self.folder.iterdir()], ["mine"])

    def test_a_file_in_another_encoding_reads_the_same(self) -> None:
        log = (EXAMPLES / "logs/all_reduce.log").read_text()
        plain = self.server.post("inspect", {"file": "a", "files": {"a": log}})
        self.assertEqual(plain[0], 200)
        for padding in ("", "\n", "\n\n"):
            saved = {"base64": base64.b64encode((log + padding).encode("utf-16")).decode()}
            self.assertEqual(
                self.server.post("inspect", {"file": "a", "files": {"a": saved}}), plain
            )

    def test_twenty_clients_each_get_their_own_answer(self) -> None:
        def ask(clients: int) -> tuple[int, Any]:
            return self.server.post("predict", {**SMALL, "concurrency": clients})

        with ThreadPoolExecutor(20) as pool:
            answers = list(pool.map(ask, range(40)))
        self.assertEqual(answers[0][0], 400)
        clients = [answer["results"][0]["concurrency"] for _, answer in answers[1:]]
        self.assertEqual(clients, list(range(1, 40)))

    def test_long_work_is_ended(self) -> None:
        impatient = Server("--time-limit", "1")
        self.addCleanup(impatient.stop)
        status, answer = impatient.post("predict", ENDLESS)
        self.assertEqual((status, answer["kind"]), (400, "limit"))
        self.assertEqual(impatient.send("GET", "/")[0], 200)

    def test_a_named_job_shows_progress_and_gives_way_to_the_next(self) -> None:
        name = {"Fabricast-Job": "tab"}
        slow = {**ENDLESS, "concurrency": [1, *ENDLESS["concurrency"][1:]]}
        with ThreadPoolExecutor() as pool:
            earlier = pool.submit(self.server.post, "predict", slow, name)
            while json.loads(self.server.send("GET", "/progress", None, name)[1])["total"] != 1000:
                self.assertFalse(earlier.done())
                time.sleep(0.05)
            self.assertEqual(self.server.post("predict", SMALL, name)[0], 200)
            self.assertEqual(earlier.result()[0], 409)


if __name__ == "__main__":
    unittest.main()
