import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from chores import chore, cluster, tries, wait_until

from midialign import MidialignError, jobs


def outcomes_of(actions, folder, **options):
    """{action: (value, error, times tried)}"""
    items = [(action, folder / action) for action in actions]
    outcomes = list(jobs.run(chore, items, **options))
    assert sorted(outcome.index for outcome in outcomes) == list(range(len(items)))
    return {actions[o.index]: (o.value, o.error, len(tries(items[o.index][1]))) for o in outcomes}


def ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


TROUBLE = {
    "work": ("work", None, 1),
    "refuse": (None, "take.mp3 is empty", 1),
    "fail": (None, "ValueError: two lines", 1),
    "crash": (None, "its worker process died with signal 9, also when tried again", 2),
    "crash once": ("crash once", None, 2),
    "more work": ("more work", None, 1),
}


def test_trouble_costs_only_its_own_item(tmp_path):
    assert outcomes_of(list(TROUBLE), tmp_path, workers=2) == TROUBLE


def test_a_hung_item_is_tried_once_more(tmp_path):
    assert outcomes_of(["hang", "hang once", "work"], tmp_path, workers=3, timeout=2.5) == {
        "hang": (None, "it took longer than the limit of 2.5 s, also when tried again", 2),
        "hang once": ("hang once", None, 2),
        "work": ("work", None, 1),
    }


def test_progress_counts_to_the_total():
    seen = []
    outcomes = jobs.run(abs, range(-50, 0), workers=2, progress=lambda *counts: seen.append(counts))
    assert [outcome.value for outcome in jobs.in_order(outcomes)] == list(range(50, 0, -1))
    assert seen == [(done, 50) for done in range(51)]


def test_a_pool_keeps_its_processes_and_then_ends_them(tmp_path):
    with jobs.pool(workers=1) as pool:
        list(pool.run(chore, [("work", tmp_path / "log")]))
        assert [outcome.value for outcome in pool.run(abs, [-1])] == [1]
        list(pool.run(chore, [("work", tmp_path / "log")]))
    first, second = tries(tmp_path / "log")
    assert first == second and ended(first)


def test_a_plain_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from midialign import jobs\nprint('once')\ndef twice(x): return 2 * x\n"
        "print(sorted(outcome.value for outcome in jobs.run(twice, [1, 2, 3], workers=2)))"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "once\n[2, 4, 6]\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_busy_worker_ends_with_its_parent(tmp_path, stop):
    log = tmp_path / "log"
    program = f"import chores, midialign.jobs as jobs; list(jobs.run(chores.chore, [('hang', {str(log)!r})]))"
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parent) as parent:
        wait_until(lambda: tries(log))
        parent.send_signal(stop)
    wait_until(lambda: ended(tries(log)[0]))
    assert len(tries(log)) == 1


def test_a_cluster_gives_the_same_outcomes_and_survives_a_killed_worker(tmp_path):
    with cluster(tmp_path) as (address, processes):
        found = outcomes_of([*TROUBLE, "kill parent once"], tmp_path, scheduler=address)
        assert found.pop("kill parent once") == ("kill parent once", None, 2)
        assert {action: row[:2] for action, row in found.items()} == {a: r[:2] for a, r in TROUBLE.items()}
        assert sorted(process.poll() or 0 for process in processes) == [-9, 0, 0]

        with pytest.raises(MidialignError, match=r"connection to the Dask scheduler at .* was lost"):
            items = [("work", tmp_path / "log"), ("hang", tmp_path / "log")]
            for _ in jobs.run(chore, items, scheduler=address):
                processes[0].kill()


def test_bad_options_are_refused():
    with pytest.raises(MidialignError, match="at least 1"):
        list(jobs.run(abs, [1], workers=0))
    with pytest.raises(MidialignError, match="not a scheduler's address"):
        list(jobs.run(abs, [1], scheduler="nonsense://127.0.0.1:1"))
