"""The package beside pandas, NumPy and Matplotlib."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import pandas as pd
from support import EXAMPLES

import fabricast


class NotebookTest(unittest.TestCase):
    def test_numpy_goes_in_and_a_data_frame_comes_out(self) -> None:
        result = fabricast.predict(
            fabric="hgx-h100",
            model="qwen3-32b",
            input=np.int64(300),
            output=np.float64(20),
            concurrency=2 ** np.arange(3),
        )
        frame = pd.DataFrame(result["results"])
        self.assertEqual(frame.concurrency.tolist(), [1, 2, 4])
        self.assertEqual(frame.output_tok_s.dtype, np.float64)

    def test_the_example_plots_more_tokens_for_wider_uplinks(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            picture = Path(folder, "sweep.png")
            table = subprocess.check_output([sys.executable, EXAMPLES / "uplinks.py", picture])
            self.assertTrue(picture.read_bytes().startswith(b"\x89PNG"))
        rows = [line.split() for line in table.decode().splitlines()[1:]]
        tok_s = [float(row[2]) for row in rows if row[1] == "64"]
        self.assertEqual(tok_s, sorted(tok_s))
        self.assertGreater(tok_s[-1], 1.5 * tok_s[0])


if __name__ == "__main__":
    unittest.main()
