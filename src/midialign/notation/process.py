"""Verovio in a process of its own, since a damaged score can crash it or keep it busy for ever."""

import json
import subprocess
import sys
from typing import Any

from midialign.errors import MidialignError

_LEAST_SECONDS, _SECONDS_A_MEGABYTE = 20.0, 12.0  # twenty times what a valid score takes


def ask_verovio(job: str, text: str, name: str, **options: Any) -> Any:
    """What the function `job` of worker.py returns for a score's text. `name` is what errors call it."""
    seconds = _LEAST_SECONDS + _SECONDS_A_MEGABYTE * len(text) / 1e6
    request = json.dumps({"job": job, "text": text, **options}).encode()
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "midialign.notation.worker"],
            input=request,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise MidialignError(
            f"{name} is damaged or too intricate: Verovio took over {seconds:.0f} s"
        ) from None
    if b"ModuleNotFoundError" in done.stderr or b"ImportError" in done.stderr:
        cause = done.stderr.decode(errors="replace").strip().splitlines()[-1]
        raise MidialignError(f"{name} cannot be read, since Verovio does not start: {cause}")
    if done.returncode:
        raise MidialignError(f"{name} is damaged: it crashed Verovio, the notation reader")
    answer = json.loads(done.stdout.splitlines()[-1])
    if "error" in answer:
        raise MidialignError(f"{name} {answer['error']}")
    return answer
