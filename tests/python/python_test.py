"""The Python package, and that it, the page's API and the command line give the same JSON."""

import inspect
import json
import os
import pickle
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path
from typing import Any

from support import ENDLESS, EXAMPLES, PROGRAM, Server

import fabricast
from fabricast._commands import declared

SERVING: dict[str, Any] = {"model": "qwen3-32b", "input": 300, "output": 20, "concurrency": [1, 16]}
SERVING_FLAGS = "--model qwen3-32b --input 300 --output 20 --concurrency 1,16"
PLAN = """model = "qwen3-32b"
workload = [{ input = 300, output = 20 }]
candidate = [{ fabric = "hgx-h100", price = 300000 }, { fabric = "hgx-h200", price = 340000 }]
"""

# A command line, and its keywords.
CASES: list[tuple[str, dict[str, Any]]] = [
    ("list fabrics amd", {"kind": "fabrics", "words": "amd"}),
    ("show nvlink-pairs --gpus 0-2", {"fabric": "nvlink-pairs", "gpus": [0, 1, 2]}),
    (
        "collective --fabric hgx-h100 --op all_gather --sizes 4K,1M --explain",
        {"fabric": "hgx-h100", "op": "all_gather", "sizes": ["4K", "1M"], "explain": True},
    ),
    (
        f"predict --fabric dual-switch-144 {SERVING_FLAGS} --set pcie.p2p=false",
        {"fabric": "dual-switch-144", **SERVING, "set": {"pcie.p2p": False}},
    ),
    (
        "predict --fabric hgx-h100 --model models/config.json --requests requests.csv",
        {"fabric": "hgx-h100", "model": "models/config.json", "requests": "requests.csv"},
    ),
    (
        f"compare --fabric dual-switch-144 --fabric hgx-h100 {SERVING_FLAGS}",
        {"fabric": ["dual-switch-144", "hgx-h100"], **SERVING},
    ),
    ("plan small.toml", {"plan": "small.toml"}),
    (
        "train --fabric hgx-h100 --model llama-3.1-8b --strategy fsdp --batch-tokens 65536 "
        "--sequence 4096",
        {
            "fabric": "hgx-h100",
            "model": "llama-3.1-8b",
            "strategy": "fsdp",
            "batch_tokens": 65536,
            "sequence": 4096,
        },
    ),
    ("replay schedule.csv --fabric hgx-h100", {"schedule": "schedule.csv", "fabric": "hgx-h100"}),
    ("inspect logs/all_reduce.log", {"file": "logs/all_reduce.log"}),
    ("import nccl-topo.xml -o out.toml", {"file": "nccl-topo.xml", "output": "out.toml"}),
    (
        "calibrate calibration/all_reduce.log --fabric dual-switch-144 -o out.toml",
        {"file": "calibration/all_reduce.log", "fabric": "dual-switch-144", "output": "out.toml"},
    ),
]
# The server takes no folders.
CASES_WITH_FOLDERS: list[tuple[str, dict[str, Any]]] = [
    ("validate measurements", {"dir": "measurements"}),
    ("fit measurements -o fitted", {"dir": "measurements", "output": "fitted"}),
]


def printed(line: str) -> Any:
    command = [PROGRAM, *line.split(), "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def called(command: str, keywords: dict[str, Any]) -> Any:
    function = getattr(fabricast, "import_fabric" if command == "import" else command)
    return function(**keywords)


class PythonTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(shutil.copytree(EXAMPLES, Path(folder.name, "examples")))
        Path("small.toml").write_text(PLAN)
        self.files = {str(path): path.read_text() for path in Path().rglob("*.*")}

    def test_every_front_end_gives_the_same_json(self) -> None:
        server = Server()
        self.addCleanup(server.stop)
        for line, keywords in CASES + CASES_WITH_FOLDERS:
            with self.subTest(line):
                command = line.split()[0]
                expected = printed(line)
                self.assertEqual(called(command, keywords), expected)
                if (line, keywords) in CASES:
                    if "-o" in line.split():
                        expected["output_files"] = {"out.toml": Path("out.toml").read_text()}
                    answer = server.post(command, {**keywords, "files": self.files})
                    self.assertEqual(answer, (200, expected))
        tried = {line.split()[0] for line, _ in CASES + CASES_WITH_FOLDERS}
        self.assertEqual(tried, {command.name for command in declared()})

    def test_no_flag_makes_the_server_use_its_disk(self) -> None:
        """Any flag may name a file, so each gets a path: first an absent one, then a file's."""
        folder = Path("served").absolute()
        folder.mkdir()
        server = Server(folder=folder)
        self.addCleanup(server.stop)
        valid = {line.split()[0]: keywords for line, keywords in CASES + CASES_WITH_FOLDERS}
        target = folder / "target.toml"
        requests = [
            (command.name, {**valid[command.name], flag.key: str(target), "files": self.files})
            for command in declared()
            for flag in command.flags
        ]
        without = [server.post(*request) for request in requests]
        self.assertEqual(list(folder.iterdir()), [])
        self.assertLessEqual({status for status, _ in without}, {200, 400})
        shutil.copy("calibration/all_reduce.log", target)
        for request, expected in zip(requests, without, strict=True):
            self.assertEqual(server.post(*request), expected)
        self.assertEqual(target.read_text(), self.files["calibration/all_reduce.log"])

    def test_arguments_come_as_python_has_them(self) -> None:
        self.assertEqual(fabricast.list("fabrics", "amd", "mi355x"), printed("list fabrics mi355x"))
        by_path = fabricast.show("hgx-h100", gpus=range(2))
        self.assertEqual(by_path, printed("show hgx-h100 --gpus 0,1"))
        Path("ü.toml").write_text(fabricast.show("hgx-h100", set=["gpu=h200-sxm"], format="toml"))
        self.assertEqual(fabricast.show(Path("ü.toml"))["gpu"], "h200-sxm")

    def test_a_report_is_written(self) -> None:
        fabricast.compare(fabric=["hgx-h100", "hgx-h200"], report="report.html", **SERVING)
        self.assertIn("<svg", Path("report.html").read_text())

    def test_errors_have_their_types_and_the_programs_words(self) -> None:
        wrong: list[tuple[dict[str, Any], str]] = [
            ({"fabric": "hgx-h10"}, "did you mean"),
            ({"fabrik": "hgx-h100"}, "unknown key 'fabrik'"),
            ({}, "--fabric is required"),
            ({"fabric": "hgx-h100", "tp": float("nan")}, "cannot read an argument"),
            ({"fabric": object()}, "no text, number, path or list"),
        ]
        for keywords, words in wrong:
            with self.subTest(words), self.assertRaisesRegex(fabricast.InputError, words):
                fabricast.predict(**SERVING, **keywords)
        with self.assertRaisesRegex(fabricast.InputError, "did not expect 'b'"):
            fabricast.show("a", "b")  # type: ignore[call-overload]
        with self.assertRaises(fabricast.DoesNotFit) as caught:
            fabricast.predict(fabric="dgx1-v100", **{**SERVING, "model": "llama-3.1-405b"})
        self.assertIsInstance(pickle.loads(pickle.dumps(caught.exception)), fabricast.DoesNotFit)

    def test_functions_describe_themselves(self) -> None:
        self.assertIn("batch_tokens", inspect.signature(fabricast.train).parameters)
        self.assertIn("input: Prompt tokens", fabricast.predict.__doc__ or "")
        version = subprocess.check_output([PROGRAM, "--version"], text=True)
        self.assertEqual(version.split(), ["fabricast", fabricast.__version__])

    def test_other_threads_run_meanwhile_and_ctrl_c_ends_the_work(self) -> None:
        # The timer needs the GIL to send the signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
        timer.start()
        with self.assertRaises(KeyboardInterrupt):
            fabricast.predict(**ENDLESS, trace="trace.json")
        timer.join()
        time.sleep(0.1)
        self.assertEqual(len(list(Path("/proc/self/task").iterdir())), 1)
        self.assertFalse(Path("trace.json").exists())
        self.assertEqual(fabricast.show("hgx-h100")["gpus"], 8)


if __name__ == "__main__":
    unittest.main()
