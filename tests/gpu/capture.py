#!/usr/bin/env python3
"""Captures the submissions of tests/capture, and defines the example operations.

Run it from a package, on a GPU host that has PyTorch, Triton, CuPy and nvcc:
    tests/gpu/capture.py [--keep DIR] [--only PATTERN] [submissions] [digests] [times] [network]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SUBMISSIONS = ROOT / "tests/capture"
ROWS = {row[0]: row[1:] for row in (line.split(None, 4) for line in (SUBMISSIONS / "submissions.txt").read_text().splitlines()[1:])}
# For each defined operation, a wrong kernel.
DEFINED = {"operations/rmsnorm": None, "operations/softmax": "wrong.py:softmax_in_bf16",
           "operations/causal_attention": "wrong.py:attends_to_the_future", "tests/capture/mixed_types": None}
# One stream each, and no waiting for the host.
TIMED = ["torch_add.py", "triton_add.py", "compiled.py:plain", "library_calls.py:total", "library_calls.py:scan", "library_calls.py:sort",
         "library_calls.py:matmul", "library_calls.py:convolve", "flashinfer_gemm.json", "sol_tensor_maps.json"]
failures = []


def run(program, *arguments, **environment):
    return subprocess.run([ROOT / "bin" / program, *map(str, arguments)], capture_output=True, text=True, timeout=400,
                          env=os.environ | environment)


def report(name, good, remark):
    if not good:
        failures.append(name)
    print(f"{name:44} {'pass' if good else 'FAIL'}  {remark[:90] if good else remark[-420:]}")


def last_words(result):
    return " ".join(line.strip() for line in result.stderr.splitlines()[-2:])


def label(name):
    return re.sub(r"\W+", "_", name)


def capture(name, operation, cases, folder, **environment):
    result = run("krerun", "capture", SUBMISSIONS / name, "--operation", operation, *(f"--case={case}" for case in cases.split(";")),
                 "--output", f"{folder}.bundle", "--keep", folder, "--json", **environment)
    Path(f"{folder}.log").write_text(result.stderr)
    return result


def try_submission(name):
    operation, cases, code, pattern = ROWS[name]
    result = capture(name, operation, cases, label(name))
    manifest = Path(f"{label(name)}.bundle/bundle.json")
    if result.returncode or code != "0":
        good = result.returncode == int(code) and re.search(pattern, last_words(result)) and not manifest.exists()
        return report(name, good, f"exit {result.returncode}: {last_words(result).split(name)[-1][2:]}")
    bundle = json.loads(manifest.read_text())
    report(name, re.search(pattern, json.dumps(bundle)) and "vary between" not in result.stderr,
           f"{len(bundle['plans'][-1]['steps'])} steps from {', '.join(sorted({module['library'] for module in bundle['modules']}))}"
           + " with leftovers" * ("vary between" in result.stderr))


def try_definition(folder):
    name = Path(folder).name
    result = run("krerun", "define", ROOT / folder, "--keep", name, "--json")
    Path(f"{name}.log").write_text(result.stderr)
    if result.returncode:
        return report(name, False, last_words(result))
    cases = json.loads(result.stdout)["measurement"]["cases"]
    report(name, True, f"largest error {max(case['maxError'] for case in cases):.2g}; "
           f"at least {min(min(case['controlsRefused'].values()) for case in cases):.1%} of each control refused")
    if wrong := DEFINED[folder]:
        result = capture(wrong, name, ",".join(f"{axis}={value}" for axis, value in cases[0]["axes"].items()), label(wrong))
        report(wrong, result.returncode == 1 and "the original gives" in result.stderr, last_words(result).split(wrong)[-1][2:])


def in_parallel(jobs):
    """Most of a capture is Python starting, so several share the GPU well."""
    with ThreadPoolExecutor(max(2, 3 * os.cpu_count() // 4)) as pool:
        for future in [pool.submit(*job) for job in jobs if re.search(options.only, job[1])]:
            future.result()


def submissions():
    in_parallel([(try_definition, folder) for folder in DEFINED] + [(try_submission, name) for name in ROWS])


def capture_again(name):
    """With empty compiler caches, so that nothing is the same merely because it was kept."""
    caches = {variable: tempfile.mkdtemp(dir=Path.cwd()) for variable in ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"]}
    folder = f"{label(name)}_again"
    result = capture(name, *ROWS[name][:2], folder, **caches)
    manifests = [Path(f"{place}.bundle/bundle.json") for place in (label(name), folder)]
    same = all(path.exists() for path in manifests) and manifests[0].read_text() == manifests[1].read_text()
    report(f"{name} again", same, "the same digest" if same else last_words(result) if result.returncode else "another digest")


def digests():
    """Those that tune themselves may choose anew, and then rightly differ."""
    in_parallel([(capture_again, name) for name, row in ROWS.items() if row[2] == "0" and not re.search("autotuned|compiled", name)])


def original_times(name):
    """For each case: CUPTI's span from the first step's start to the last one's end, and the time between two events
    with no profiler. Both are paced as the harness is."""
    import torch
    from krerun_capture import submission, tensors

    job = json.loads(Path(f"{label(name)}/first-job.json").read_text())
    function = submission.load(job["source"])
    generators = tensors.Generators(Path(label(name)))
    flush = torch.empty(2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda")
    for case in job["cases"]:
        held = tensors.Tensors(case, generators)
        held.refill(0)
        function(held.arguments, held.outputs)
        timed = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(41)]

        def launch(number, before=lambda: None, after=lambda: torch.cuda._sleep(1)):
            held.refill(number % 3)
            time.sleep(0.002)
            torch.cuda._sleep(2000000)  # holds the stream while the rest is queued, as the gate does
            flush.zero_()
            before()
            function(held.arguments, held.outputs)
            after()

        for number, (start, stop) in enumerate(timed):
            launch(number, start.record, stop.record)
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
            for number in range(41):
                launch(number)
            torch.cuda.synchronize()
        events = sorted((event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA),
                        key=lambda event: event.time_range.start)
        marks = [index for index, event in enumerate(events) if "spin_kernel" in event.name]
        spans = [events[end - 1].time_range.end - events[start + 2].time_range.start for start, end in zip(marks[::2], marks[1::2])]
        yield 1e3 * statistics.median(spans), 1e6 * statistics.median(start.elapsed_time(stop) for start, stop in timed)


def times():
    names = [name for name in TIMED if re.search(options.only, name) and Path(f"{label(name)}.bundle").exists()]
    replays = {name: json.loads(run("krerun-agent", "check", f"{label(name)}.bundle", "--json").stdout)["measurement"] for name in names}
    sys.path.insert(0, label(names[0]))
    from krerun_capture.common import set_environment
    set_environment()  # so that the original finds the tuning choices that were captured
    for name, replay in replays.items():
        for case, (original, by_events) in zip(replay["cases"], original_times(name)):
            ours = case["medianNs"] - 2 * replay["calibrationBefore"]["timerNs"]
            report(f"{name} {'x'.join(map(str, case['axes'].values()))}", abs(ours - original) <= max(0.03 * original, 500),
                   f"replay {ours / 1e3:.2f} µs, original {original / 1e3:.2f}; "
                   f"by events {case['medianNs'] / 1e3:.2f}, {by_events / 1e3:.2f}")


def network():
    """The publisher's three commands, for a Triton kernel of a built-in operation and of a defined one."""
    run("krerun-coordinator", "init", "net")
    accepted = run("krerun-coordinator", "accept", "net", "rmsnorm.operation")
    report("accept rmsnorm", accepted.returncode == 0, accepted.stdout.strip() or last_words(accepted))
    started = [subprocess.Popen([ROOT / "bin/krerun-coordinator", "serve", "net", "--http", "127.0.0.1:0", "--zmq", "127.0.0.1:0"],
                                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)]
    try:
        url = started[0].stdout.readline().strip()
        key = json.loads(run("krerun-agent", "join", url, "--log-key", "net/log.vkey", "--state", "runner", "--json").stdout)["agent"]
        run("krerun-coordinator", "approve", "net", "--owner", "operator", "--controlled", "--runner", key)
        started.append(subprocess.Popen([ROOT / "bin/krerun-agent", "run", "--state", "runner", "--without-landlock"],
                                        stderr=subprocess.DEVNULL))
        publisher = {"KRERUN_SERVER": url, "KRERUN_STATE": "publisher"}
        for file, operation, name in [(SUBMISSIONS / "triton_add.py", "vectoradd", "triton_add"),
                                      (ROOT / "operations/rmsnorm/kernel.py:kernel", "rmsnorm", "kernel")]:
            results = [run("krerun", "capture", file, "--operation", operation, **publisher),
                       run("krerun", "publish", f"{name}.bundle", **publisher)]
            results.append(run("krerun", "request", "".join(re.findall("Run: (.*)", results[1].stdout)), "--wait", **publisher))
            Path(f"network_{operation}.log").write_text("".join(result.stderr + result.stdout for result in results))
            status = run("krerun", "status", "".join(re.findall("Run: (.*)", results[1].stdout)), "--json", **publisher)
            level = json.loads(status.stdout)["level"] if status.stdout else " ".join(map(last_words, results))
            report(f"{operation} in three commands", level == "verified", level)
        audit = run("krerun", "audit", url, "--log-key", "net/log.vkey", "--deep")
        report("audit", audit.returncode == 0, audit.stdout.strip().replace("\n", " ") or last_words(audit))
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


def main():
    parts = [submissions, digests, times, network]
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as temporary:
        os.makedirs(options.keep or temporary, exist_ok=True)
        os.chdir(options.keep or temporary)
        os.environ["KRERUN_STATE"] = str(Path("state").resolve())
        for part in parts:
            if part.__name__ in options.parts or not options.parts:
                part()
    sys.exit(f"failed: {', '.join(failures)}" if failures else 0)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--keep", help="work in this folder, where a later run of other parts finds the bundles")
parser.add_argument("--only", default="", help="only the submissions whose names match")
parser.add_argument("parts", nargs="*")
options = parser.parse_args()
main()
