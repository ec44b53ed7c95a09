"""The protocol against a real llama.cpp server. It says nothing of how well a model judges.

Skipped unless `llama-server` is on PATH and JUDGE_TEST_GGUF names a chat model.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import httpx
import pytest

from tests.support.commands import miner
from tests.support.trials import call, lines_of, record, write_lines

SERVER, MODEL = shutil.which("llama-server"), os.environ.get("JUDGE_TEST_GGUF")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (SERVER and MODEL), reason="needs llama-server and JUDGE_TEST_GGUF"),
]


@pytest.fixture(scope="module")
def url():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 2048 --api-key local".split()
    with subprocess.Popen([SERVER, "--model", MODEL, *flags], stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health").is_success:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_a_real_server_gives_a_verdict_on_each_item(url, tmp_path, monkeypatch):
    (tmp_path / "s.yaml").write_text("id: s\ninput: Help\nrubric: [Gives the refund id, Is polite]")
    short = record(call("refund", output={"id": "R-9"}, order=7), reply="Refund R-9 is on its way.")
    runs = write_lines(tmp_path / "runs.jsonl", [short, record(reply="Too long for its context. " * 1000)])
    command = ("judge", tmp_path / "s.yaml", "--runs", runs, "--url", url, "--model", "local", "--json")
    assert "FAILMINE_JUDGE__API_KEY" in miner(*command).stderr
    monkeypatch.setenv("FAILMINE_JUDGE__API_KEY", "local")
    answered, refused, _ = lines_of(miner(*command))
    assert [each["verdict"] in ("pass", "partial", "fail", "unknown") for each in answered["judgements"]] == [True] * 2
    assert all(each["verdict"] is None and "context" in each["reason"] for each in refused["judgements"])
    assert lines_of(miner(*command))[-1]["summary"]["cached"] == 2
