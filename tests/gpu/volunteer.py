#!/usr/bin/env python3
"""Holds what the agent assumes of NVML and of the driver against real GPUs.

Run it from a package, on a host whose GPUs are idle, the first of sm_90 or newer. It needs Python and nvidia-smi:
    tests/gpu/volunteer.py

Run it in a container too, where NVML knows processes by other ids.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from model import ROOT, hold, misses, run

# Holds a context on the first GPU and does nothing, as a notebook does between two cells.
OWNER = """import ctypes, time
cuda, context = ctypes.CDLL('libcuda.so.1'), ctypes.c_void_p()
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
print(flush=True)
time.sleep(120)
"""
JOBS = 20
AGENT = [ROOT / "bin/krerun-agent", "run", "--yes", "--accept=any", "--without-landlock", "--exit-after=300", "--resume-after=2"]
FIRST_GPU = [*AGENT, "--device=0", "--use-display-gpu"]


@contextmanager
def started(*command, **options):
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def seconds_until(condition):
    start = time.monotonic()
    while not condition():
        if time.monotonic() > start + 60:
            return float("inf")
        time.sleep(0.1)
    return time.monotonic() - start


def ask_nvidia_smi(query):
    lines = subprocess.check_output(["nvidia-smi", f"--query-{query}", "--format=csv,noheader"], text=True).splitlines()
    return [line.split(", ") for line in lines]


def gpus(member):
    return [gpu.get(member) for gpu in run("krerun-agent", "status")["gpus"]]


def doctor():
    found = {check["name"]: check for check in run("krerun-agent", "doctor", "--use-display-gpu")["checks"]}
    hold("NVML shows an idle GPU", found["gpu-0"]["result"] == "ok", found["gpu-0"]["message"])
    stubs = Path("/usr/local/cuda/lib64/stubs/libcuda.so")
    if not stubs.exists():
        return print("the toolkit's stub           skip")
    Path("stubs").mkdir()
    Path("stubs/libcuda.so.1").symlink_to(stubs)
    said = subprocess.run([AGENT[0], "doctor"], env=os.environ | {"LD_LIBRARY_PATH": "./stubs"}, capture_output=True, text=True).stdout
    hold("the toolkit's stub", "Take ./stubs out" in said, said.splitlines()[0])


def every_gpu():
    displays = dict(ask_nvidia_smi("gpu=uuid,display_active"))
    backwards = list(reversed(displays))
    expected = ["yielding" if displays[uuid] == "Enabled" else "idle" for uuid in backwards]
    with started(*AGENT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(backwards)}) as agent:
        seconds_until(lambda: gpus("state") == expected)
        hold("GPUs by UUID, and displays", (gpus("uuid"), gpus("state")) == (backwards, expected), gpus("state"))
        hold("no context while idle", not ask_nvidia_smi("compute-apps=pid"), "")
        hold("no driver beside the keys", "libcuda" not in Path(f"/proc/{agent.pid}/maps").read_text(), "")


def watching_disturbs_nothing():
    """The jobs last long enough for the agent to leave a gap between two, and look at the load."""
    run("krerun", "pack", ROOT / "kernels/vectoradd")
    run("krerun-agent", "check", "vectoradd.bundle")
    claim = run("krerun", "publish", "vectoradd.bundle", "--dry-run")
    names = []
    for second in range(JOBS):
        claim["run"]["spec"]["observedAt"] = f"2020-01-01T00:00:{second:02}Z"
        Path("claim.json").write_text(json.dumps(claim))
        names.append(run("krerun", "publish", "vectoradd.bundle", "--claim=claim.json")["run"])
        run("krerun", "request", names[-1])
    time.sleep(2)  # for the check's load to leave NVML's average
    log = subprocess.run([*FIRST_GPU, f"--jobs={JOBS}"], capture_output=True, text=True).stderr
    hold("no yielding to itself", "yielding" not in log and log.count("is entry") == JOBS, f"{log.count('is entry')} of {JOBS} jobs")
    levels = [run("krerun", "status", name)["level"] for name in names]
    hold("times hold while it watches", levels == ["verified"] * JOBS, set(levels))


def owner_comes_first():
    """The job is a kernel that spins for seconds, so that it can be caught in the middle."""
    run("krerun", "pack", ROOT / "tests/kernels/spin.json")
    name = run("krerun", "publish", "spin.bundle", "--claim=claim.json")["run"]

    def is_spinning():
        return "case 1" in str(gpus("reason"))

    with started(*FIRST_GPU):
        seconds_until(lambda: gpus("state") == ["idle"])
        with started(sys.executable, "-c", OWNER) as owner:
            owner.stdout.readline()
            took = seconds_until(lambda: gpus("state") == ["yielding"])
            hold("yields to an idle context", took < 2, f"{took:.1f} s")
        run("krerun", "request", name)
        took = seconds_until(is_spinning)
        hold("resumes afterwards", took < 60, f"{took:.1f} s")
        with started(sys.executable, "-c", OWNER) as owner:
            owner.stdout.readline()
            took = seconds_until(lambda: gpus("state") == ["yielding"])
            hold("yields in a job", took < 3 and len(ask_nvidia_smi("compute-apps=pid")) == 1, f"{took:.1f} s")
        seconds_until(is_spinning)
        run("krerun-agent", "pause", 0)
        took = seconds_until(lambda: gpus("state") == ["paused"] and not ask_nvidia_smi("compute-apps=pid"))
        hold("a pause frees the GPU", took < 3, f"{took:.1f} s")
    leases = [rerun["state"] for rerun in run("krerun", "status", name)["reruns"]]
    hold("both leases are handed back", leases == ["returned"] * 2, leases)
    run("krerun-agent", "resume", 0)


def overruns_leave_it_sound():
    """The spinning kernel is killed, so the next job begins with the trial of a shipped kernel."""
    for source in ["spin.bundle", "vectoradd.bundle"]:
        claim = json.loads(Path("claim.json").read_text())
        claim["run"]["spec"]["observedAt"] = "2021-01-01T00:00:00Z"
        Path("claim.json").write_text(json.dumps(claim))
        run("krerun", "request", run("krerun", "publish", source, "--claim=claim.json")["run"])
    agent = subprocess.run([*FIRST_GPU, "--time-limit=3", "--max-failures=1", "--exit-when-idle=3"], capture_output=True, text=True)
    verdicts = re.findall("passed|did not end", agent.stderr)
    is_sound = agent.returncode == 0 and verdicts[:1] == ["did not end"] and "passed" in verdicts
    hold("sound after an overrun", is_sound, verdicts if is_sound else agent.stderr)


def main():
    if len(sys.argv) > 1:
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    serve = [ROOT / "bin/krerun-coordinator", "serve", "net", "--http=127.0.0.1:0", "--zmq=127.0.0.1:0"]
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ["KRERUN_STATE"] = work
        run("krerun-coordinator", "init", "net")
        with started(*serve, stderr=subprocess.DEVNULL) as server:
            os.environ["KRERUN_SERVER"] = server.stdout.readline().strip()
            doctor()
            every_gpu()
            keys = [f"--runner={key}" for key in run("krerun-agent", "status")["keys"]]
            run("krerun-coordinator", "approve", "net", "--owner=operator", "--controlled", *keys)
            watching_disturbs_nothing()
            owner_comes_first()
            overruns_leave_it_sound()
    sys.exit(f"missed: {', '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
