"""Work for the tests of jobs, in a module that worker processes can import, and a cluster to run it on."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from midialign import MidialignError


def chore(item):
    """Does what its item says, after adding its process to the item's log."""
    action, log = item
    with Path(log).open("a") as file:
        print(os.getpid(), file=file)
    first_try = len(tries(log)) == 1
    print("noise on stdout")
    if action == "refuse":
        raise MidialignError("take.mp3 is empty")
    if action == "fail":
        raise ValueError("two\nlines")
    if action == "crash" or (action == "crash once" and first_try):
        os.kill(os.getpid(), signal.SIGKILL)
    if action == "hang" or (action in ("hang once", "kill parent once") and first_try):
        if action == "kill parent once":
            os.kill(os.getppid(), signal.SIGKILL)
        time.sleep(600)
    return action


def work_here(monkeypatch):
    """Local jobs run in this process, which saves starting one and lets a test break what they call."""
    from midialign.jobs import processes, worker

    monkeypatch.setattr(
        processes.WorkerPool, "attempt", lambda _, task: worker._answer(task.function, task.item)
    )


def tries(log):
    return [int(line) for line in Path(log).read_text().split()] if Path(log).exists() else []


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def cluster(folder, workers=2):
    """A real scheduler and workers on loopback. Yields the address, and the processes, scheduler first."""
    import distributed

    file, processes = folder / "scheduler.json", []
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "3s"  # how long a killed worker is waited for

    def start(program, *options):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *local, "--scheduler-file", file]
        processes.append(
            subprocess.Popen([*command, *options], cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=90)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
