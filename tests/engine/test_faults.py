"""Workers that die or hang, signals, full disks, races and closed pipes."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import MAPFOLD
from tests.processes import contents, descendants, is_gone, started, wait_for

#: Each file `fault-N` makes one attempt fail, after it has yielded and counted.
FLAKY = """
    import ctypes, errno, glob, os, signal, time
    import mapfold
    from mapfold.sources.local import LocalFile

    def due():
        for path in glob.glob("fault-*")[:1]:
            os.unlink(path)
            return True

    def strike(how):
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif how == "crash":
            ctypes.string_at(8)
        elif how == "exit":
            os._exit(0)
        elif how == "orphan":
            os._exit(0) if os.fork() else time.sleep(600)
        elif how == "hang":
            time.sleep(600)
        elif how == "stop":
            os.kill(os.getpid(), signal.SIGSTOP)

    def mapper(line, *, phase="map", how="kill"):
        mapfold.count("mapped")
        yield line, 1
        if phase == "map" and line == "b" and due():
            strike(how)

    def reducer(line, ones, *, phase="map", how="kill"):
        mapfold.count("reduced")
        yield line, list(ones)
        if phase == "reduce" and line == "b" and due():
            strike(how)

    if os.path.exists("bad-disk"):
        def flaky_open(file, open=LocalFile.open, driver=os.getpid()):
            if os.getpid() != driver and due():
                raise OSError(errno.EIO, "Input/output error")
            return open(file)
        LocalFile.open = flaky_open
"""
#: Its tasks, and a child of each, run until the file `go` appears.
WAITING = """
    import os, subprocess, time

    def mapper(line, *, child=False):
        if child:
            subprocess.Popen(["sleep", "600"])
        open(f"running-{line}", "w").close()
        while not os.path.exists("go"):
            time.sleep(0.01)
        yield line, 1
"""


@pytest.fixture
def flaky(cli, write, scratch):
    def flaky(faults, *options, status=0):
        for number in range(faults):
            write(f"fault-{number}", "")
        done = cli("run", write("job.py", FLAKY), write("in", "a\nb\na\n"), *options, status=status)
        assert not list(scratch.iterdir())
        return done

    return flaky


@pytest.mark.parametrize(
    ("phase", "how"),
    [("map", how) for how in ("kill", "crash", "exit", "orphan", "hang")]
    + [("reduce", how) for how in ("kill", "stop")],
)
def test_a_lost_attempt_is_retried_and_counts_for_nothing(flaky, phase, how):
    timeout = 1.5 if how in ("hang", "stop") else 600
    done = flaky(1, "-D", f"phase={phase}", "-D", f"how={how}", "--timeout", timeout)
    assert done.stdout == "a\t[1, 1]\nb\t[1]\n"
    expected = ["trying again", "mapped=3\n", "reduced=2\n", f"Failed {phase} tasks="]
    assert [text for text in expected if text not in done.stderr] == []


def test_a_passing_io_error_is_retried(flaky, write):
    write("bad-disk", "")
    done = flaky(2)
    assert done.stdout == "a\t[1, 1]\nb\t[1]\n"
    assert done.stderr.count("Input/output error; trying again") == 2


def test_a_task_gets_four_attempts(flaky):
    assert "Failed map tasks=3" in flaky(3).stderr
    done = flaky(4, "-o", "out", status=1)
    assert "was killed by SIGKILL, on the last of 4 tries" in done.stderr
    assert sorted(os.listdir()) == ["in", "job.py"]
    assert "last of 2 tries" in flaky(2, "--attempts", 2, status=1).stderr


def test_a_slow_task_that_moves_is_left_alone(cli, write):
    job = "import time\ndef mapper(line):\n    time.sleep(0.05)\n    return []\n"
    done = cli("run", write("job.py", job), write("in", "a\n" * 50), "--timeout", 1.5)
    assert "trying again" not in done.stderr


@pytest.mark.parametrize("raises", ["OSError(5, 'EIO')", "ConnectionError()", "SystemExit(0)"])
def test_an_error_in_job_code_is_not_retried(cli, write, raises):
    job = f"def mapper(line):\n    print('tried')\n    raise {raises}\n"
    done = cli("run", write("job.py", job), write("in", "a\n"), status=1)
    assert done.stderr.splitlines().count("tried") == 1


def test_an_error_stops_the_other_tasks(cli, write):
    job = "import time\ndef mapper(line):\n    time.sleep(600 / int(line))\n"
    arguments = write("job.py", job), write("in", "1\n0\n"), "--split-size", 2, "--workers", 2
    assert "in, line 2" in cli("run", *arguments, status=1, timeout=60).stderr


def waiting(write, *options, **more):
    arguments = write("job.py", WAITING), write("in", "a\nb\n"), "--split-size", 2, "--workers", 2
    return started("run", *arguments, "-o", "out", *options, **more)


def both_running():
    return os.path.exists("running-a") and os.path.exists("running-b")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_everything_and_leaves_nothing(write, scratch, number):
    def as_in_a_terminal():
        signal.signal(number, signal.SIG_DFL)

    with waiting(write, "-D", "child=true", preexec_fn=as_in_a_terminal) as driver:
        wait_for(both_running)
        others = descendants(driver)
        driver.send_signal(number)
        wait_for(lambda: all(map(is_gone, others)), seconds=2)
        assert driver.wait() == 130
        assert driver.stderr.read().endswith("mapfold: interrupted\n")
    assert len(others) == 4
    assert not list(scratch.iterdir())
    assert not [name for name in os.listdir() if "out" in name]


def test_workers_die_with_the_driver_and_the_next_run_clears_up(cli, write, scratch):
    with waiting(write) as driver:
        wait_for(both_running)
        workers = descendants(driver)
        driver.kill()
        wait_for(lambda: all(map(is_gone, workers)), seconds=2)
    (left,) = scratch.iterdir()
    assert left.stat().st_mode & 0o777 == 0o700
    assert not os.path.exists("out")
    cli("run", "wordcount", "in", "-o", "out")
    assert not list(scratch.iterdir())
    assert [name for name in os.listdir() if "out" in name] == ["out"]


def test_a_signal_is_held_back_even_if_another_thread_takes_it():
    script = """if True:
        import os, signal, threading, time
        from mapfold.system.processes import uninterrupted

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        try:
            with uninterrupted():
                with uninterrupted():
                    os.kill(os.getpid(), signal.SIGINT)
                    time.sleep(0.2)
                print("finished")
        except KeyboardInterrupt:
            print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    """
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said == "finished\ninterrupted True\n"


@pytest.mark.parametrize("moment", ["__init__", "remove"])
def test_a_host_that_is_signalled_as_it_starts_or_ends_leaves_quietly(scratch, moment):
    script = f"""if True:
        import os, signal, sys, threading, time
        from mapfold.api.serving import serve
        from mapfold.system.folders import Claim

        def signalled(*arguments, real=Claim.{moment}):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.2)
            real(*arguments)

        Claim.{moment} = signalled
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        sys.argv[1:] = os.open(os.devnull, os.O_RDONLY), os.dup(1), os.getppid()
        serve()
    """
    host = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (host.returncode, host.stderr, list(scratch.iterdir())) == (0, "", [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_ends_with_its_python_caller(write, number):
    write("job.py", WAITING), write("in", "a\nb\n")
    script = (
        "import mapfold, signal; signal.signal(2, signal.default_int_handler);"
        "mapfold.load('job.py').run('in', output='out', split_size=2, workers=2)"
    )
    with started(script, command=(sys.executable, "-c")) as caller:
        wait_for(both_running)
        others = descendants(caller)
        caller.send_signal(number)
        wait_for(lambda: all(map(is_gone, others)), seconds=2)
    assert not os.path.exists("out")


def test_two_runs_cannot_share_an_output(cli, write, scratch):
    with waiting(write) as first:
        wait_for(both_running)
        second = cli("run", "wordcount", "job.py", "-o", "./out/", "--overwrite", status=2)
        assert "another run is writing" in second.stderr
        assert len(list(scratch.iterdir())) == 1
        write("go", "")
        assert first.wait() == 0
    assert contents("out") == {"_SUCCESS": b"", "part-m-00000": b"a\t1\nb\t1\n"}


def test_files_that_appear_in_the_output_meanwhile_are_kept(write):
    with waiting(write, "--overwrite") as driver:
        wait_for(both_running)
        write("out/thesis.txt", "mine"), write("go", "")
        assert driver.wait() != 0
    assert contents("out") == {"thesis.txt": b"mine"}


@pytest.mark.parametrize("job", ["wordcount", "copy.py"])
def test_a_full_disk_is_named_and_spares_the_earlier_output(cli, write, scratch, job):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    write("copy.py", "def mapper(line):\n    yield line, 1\n")
    cli("run", job, write("small", "a\n"), "-o", "out")
    before = contents("out")
    write("in", "".join(f"word{n}\n" for n in range(100_000)))
    done = cli("run", job, "in", "-o", "out", "--overwrite", status=1, preexec_fn=small_disk)
    assert "the disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents("out") == before
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_fails_the_run(write):
    with (
        open("/dev/full", "w") as full,
        started("run", "votes", write("in", "a"), stdout=full) as run,
    ):
        assert "the disk is full" in run.stderr.read()
        assert run.wait() == 1


def test_a_closed_pipe_ends_quietly(write):
    write("in", "".join(f"word{n:06d}\n" for n in range(50_000)))
    with started("run", "wordcount", "in") as driver:
        assert driver.stdout.readline() == "word000000\t1\n"
        driver.stdout.close()
        assert "Error" not in driver.stderr.read()
        assert driver.wait() == 0


def test_a_run_outlives_the_reader_of_its_messages(write):
    with waiting(write) as driver:
        wait_for(both_running)
        driver.stderr.close()
        write("go", "")
        assert driver.wait() == 0
    assert Path("out/_SUCCESS").exists()


def test_a_failure_keeps_its_status_when_nobody_reads_the_message(write):
    reader, writer = os.pipe()
    os.close(reader)
    command = [MAPFOLD, "run", "registrars", write("in", "1;a;b\n")]
    assert subprocess.run(command, stderr=writer).returncode == 1
    os.close(writer)


def test_a_run_needs_no_standard_streams(write):
    command = [MAPFOLD, "run", "wordcount", write("in", "a\n"), "-o", "out"]
    subprocess.run(command, preexec_fn=lambda: os.closerange(0, 3), check=True)
    assert contents("out")["part-r-00000"] == b"a\t1\n"


def test_a_missing_scratch_folder_is_named(cli, write):
    done = cli("run", "votes", write("in", "a"), status=1, env=os.environ | {"TMPDIR": "/no/such"})
    assert "/no/such" in done.stderr
    assert "TMPDIR" in done.stderr
