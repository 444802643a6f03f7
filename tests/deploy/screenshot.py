"""Makes docs/status-page.png: MiniLM, which is downloaded, under a minute of light traffic."""

import json
import math
import tempfile
import time
from pathlib import Path

import numpy as np

from deploy.browser import chromium
from models.catalog import obtain, token_inputs
from support import ROOT, Server

SECONDS = 58
WIDTH = 1200
SETTINGS = {
    "dims": {"batch_size": [1], "sequence_length": [16, 32, 64]},
    "pad": {"dims": ["sequence_length"]},
    "delegates": ["dnnl"],
}


def send_traffic(server: Server) -> None:
    """It swells and ebbs, and a few texts are too long for any variant."""
    rng = np.random.default_rng(0)
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < SECONDS:
        length = 128 if rng.random() < 0.06 else int(rng.integers(4, 40))
        server.post_tensors("minilm", token_inputs(1, length))
        time.sleep(1 / (25 + 15 * math.sin(elapsed / 6)))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "minilm.onnx").symlink_to(obtain("minilm"))
        Path(folder, "minilm.json").write_text(json.dumps(SETTINGS))
        with Server(folder, "--workers", 1, "--threads", 1) as server, chromium() as page:
            page.emulate(WIDTH, 2000)
            page.open(f"http://{server.address}/ui#minilm/1")
            page.find("#nodes summary")
            send_traffic(server)
            bottom = page.run("return document.querySelector('#nodes').getBoundingClientRect().bottom")
            page.emulate(WIDTH, round(bottom) + 10)
            page.driver.save_screenshot(ROOT / "docs/status-page.png")


if __name__ == "__main__":
    main()
