"""A mount that stops answering ends every command in time, with its path named."""

import signal
import time

import pytest

from product import TINY, wait_for

pytestmark = pytest.mark.extended

TIMEOUT_S = 2
LIMIT_S = TIMEOUT_S + 15
WRITE = ("--pyargs", "storebench.suites.checkpointing", *TINY)
SLOW = "--sb-param=checkpoint.time_between_checkpoints=20000"
OWN = """
    def test_touch(storage):
        storage.write("notes.hang", b"data")
"""


def errors(product):
    return [record["error"] for record in product.records("*_metadata.json")]


def start_writing(mounts, point, *arguments):
    process = mounts.product.start(*WRITE, SLOW, f"--sb-storage={point}", *arguments)
    wait_for(lambda: mounts.files("*.pt"))
    return process


def test_a_stall_in_a_write_ends_the_run_and_its_later_cases(mounts):
    product, point = mounts.product, mounts.view()
    process = start_writing(mounts, point, f"--sb-timeout={TIMEOUT_S}", "--sb-runs=20")
    mounts.stall(point)
    done = product.finish(process, timeout=LIMIT_S)
    assert done.returncode == 1
    (error,) = errors(product)
    assert str(point) in error
    assert error in done.output
    mounts.resume(point)
    assert not product.survivors()
    assert product.cli("clean", point).returncode == 0
    assert not list(mounts.disk.iterdir())


def test_a_sweep_gives_up_a_stalled_storage_and_goes_on_with_the_others(mounts):
    product, point = mounts.product, mounts.view()
    mounts.stall(point)
    sweep = (f"--sb-sweep=storage=first,{point},last", "--sb-runs=2")
    done = product.finish(product.start(*WRITE, *sweep, f"--sb-timeout={TIMEOUT_S}"), timeout=60)
    assert done.returncode == 1
    assert sum(map(bool, errors(product))) == 1
    for curve in product.report()["curves"]:
        assert [len(each["scores"]) for each in curve["points"]] == [2, 0, 2]
    assert len(product.report()["curves"]) == 2
    mounts.resume(point)
    assert not product.survivors()


@pytest.mark.parametrize(
    "command",
    [
        "-m pytest --pyargs storebench.suites.training --sb-storage={}",
        "-m pytest --pyargs storebench.suites.checkpointing --sb-plan --sb-storage={}",
        "-m pytest test_own.py --sb-storage={}",
        "-m storebench.cli doctor --storage={}",
        "-m storebench.cli clean {}",
        "-m storebench.cli training run -m unet3d -g h100 -na 1 -cm 8 --scale 0.00001 -dd {}",
    ],
)
def test_a_mount_that_is_stalled_from_the_start_ends_every_command(mounts, command):
    product, point = mounts.product, mounts.view("home/mount")
    product.write("test_own.py", OWN)
    mounts.stall(point)
    words = command.format(point / "data").split()
    process = product.python(*words, env={"STOREBENCH_TIMEOUT": str(TIMEOUT_S)})
    done = product.finish(process, timeout=LIMIT_S)
    assert done.returncode != 0
    assert f"{point}/data" in done.output
    assert "did not answer for 2 s" in done.output
    assert "Traceback" not in done.output
    if "pytest" in words and "--sb-plan" not in words:
        assert "did not answer" in errors(product)[0]


@pytest.mark.parametrize(
    ("limit", "arguments"),
    [
        ("fsync=HANG:.pt", WRITE),
        ("rename=HANG:manifest.json.partial", WRITE),
        ("flush=HANG:.storebench.lock", WRITE),
        ("write=HANG:.hang", ["test_own.py"]),
    ],
)
def test_a_request_that_not_even_a_kill_can_end_does_not_hold_the_run(mounts, limit, arguments):
    product, point = mounts.product, mounts.limited(limit)
    product.write("test_own.py", OWN)
    process = product.start(*arguments, f"--sb-storage={point}", f"--sb-timeout={TIMEOUT_S}")
    assert product.finish(process, timeout=LIMIT_S).returncode == 1
    assert str(point) in errors(product)[0]


@pytest.mark.parametrize(
    ("command", "limit"), [("doctor", "fsync=HANG:-0"), ("clean", "unlink=HANG:.pt")]
)
def test_a_stall_midway_ends_doctor_and_clean(mounts, command, limit):
    product, point = mounts.product, mounts.limited(limit)
    assert product.pytest(*WRITE, "-k", "write", f"--sb-storage={mounts.disk}").returncode == 0
    arguments = ("-m", "storebench.cli", command, f"--timeout={TIMEOUT_S}")
    process = product.python(*arguments, env={"STOREBENCH_STORAGE": str(point)})
    done = product.finish(process, timeout=LIMIT_S)
    assert done.returncode != 0
    assert str(point) in done.output
    assert "with --timeout=" in done.output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_write(mounts, number):
    point = mounts.view()
    process = start_writing(mounts, point)
    mounts.stall(point)
    time.sleep(1)
    process.send_signal(number)
    assert mounts.product.finish(process, timeout=15).returncode != 0
    assert "Interrupted" in errors(mounts.product)[0]


@pytest.mark.parametrize(
    "command", ["pytest " + " ".join(WRITE), "storebench.cli clean", "storebench.cli doctor"]
)
def test_ctrl_c_ends_a_wait_for_the_first_answer(mounts, command):
    product, point = mounts.product, mounts.limited("unlink=HANG:clock-0")
    (mounts.disk / ".storebench-claim.json").touch()
    process = product.python("-m", *command.split(), env={"STOREBENCH_STORAGE": str(point)})
    wait_for(lambda: mounts.files("*clock-0"))
    process.send_signal(signal.SIGINT)
    done = product.finish(process, timeout=15)
    assert done.returncode in (2, 130)
    assert "Traceback" not in done.output


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_run_ends_though_its_results_are_on_the_stalled_mount_too(mounts, is_interrupted):
    point = mounts.view()
    mounts.work_in(point)
    process = start_writing(mounts, "data", f"--sb-timeout={600 if is_interrupted else TIMEOUT_S}")
    time.sleep(0.6)  # Between two saves, so that no result file is open.
    mounts.stall(point)
    if is_interrupted:
        process.send_signal(signal.SIGINT)
    done = mounts.product.finish(process, timeout=LIMIT_S)
    assert done.returncode == (2 if is_interrupted else 1)
    assert f"{point}/storebench-results did not answer" in done.output


def test_a_run_ends_with_its_record_though_its_working_folder_stalls(mounts):
    product, point = mounts.product, mounts.view()
    mounts.work_in(point)
    options = (f"--sb-results={product.results}", f"--sb-timeout={TIMEOUT_S}")
    process = start_writing(mounts, "data", *options)
    mounts.stall(point)
    done = product.finish(process, timeout=LIMIT_S)
    assert done.returncode == 1
    assert f"{point} did not answer" in done.output
    assert f"{point}/data" in errors(product)[0]


def test_a_stalled_storage_to_compare_against_does_not_hold_the_start(mounts):
    point = mounts.view()
    mounts.stall(point)
    process = mounts.product.start(*WRITE, f"--sb-against={point}/old", f"--sb-timeout={TIMEOUT_S}")
    done = mounts.product.finish(process, timeout=LIMIT_S)
    assert done.returncode != 0
    assert f"{point}/old" in done.output
