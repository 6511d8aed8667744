"""conda-forge's llama.cpp, which brings MKL, and the Python packages that feed it."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import installs
from harness import PATIENCE, Lines, Process


def environment():
    return installs.conda("llama", "llama.cpp=9222=cpu*", "mkl=2026.1.0")


def python():
    """An interpreter with NumPy, SciPy and gguf."""
    return installs.venv("numpy", "numpy==2.4.6", "scipy==1.17.1", "gguf==0.17.1") / "bin/python"


def write_model(path, width, layers):
    script = Path(__file__).with_name("write_llama_model.py")
    subprocess.run([python(), script, path, str(width), str(layers)], check=True)
    return path


class Server(Process):
    """A llama-server on a free port of the loopback interface."""

    def __init__(self, model, threads):
        command = [environment() / "bin/llama-server", "--offline", "-m", model, "-t", str(threads)]
        command += ["--host", "127.0.0.1", "--port", "0", "--parallel", "1"]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        lines = Lines(self.process.stderr)
        while not (listening := re.search(r"server is listening on (\S+)", lines.until("")[0])):
            pass
        self.url = listening[1]

    def complete(self, prompt, tokens):
        """Generates that many tokens, the same ones each time. Each letter is a token."""
        request = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "cache_prompt": False}
        request |= {"grammar": "root ::= [a-z]+", "ignore_eos": True}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/completion", json.dumps(request).encode(), PATIENCE) as reply:
            return json.load(reply)
