#!/usr/bin/env python3
"""Captures the submissions of tests/capture, and defines the example operations.

Run it from a package, on a GPU host that has PyTorch, Triton, CuPy and nvcc:
    tests/gpu/capture.py [--keep DIR] [--only PATTERN] [--repeat N] [submissions] [digests] [times] [floors] [network]
"""

import argparse
import ctypes
import hashlib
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
    command = [ROOT / "bin" / program, *map(str, arguments)]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=400, env=os.environ | environment)
    except subprocess.TimeoutExpired as late:  # one failure, with its log, so that the other checks go on
        return subprocess.CompletedProcess(command, -9, "", f"{(late.stderr or b'').decode(errors='replace')}\nIt ran out of time.")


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


def capture_again(name, number):
    """With empty compiler caches, so that nothing is the same merely because it was kept."""
    caches = {variable: tempfile.mkdtemp(dir=Path.cwd()) for variable in ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"]}
    folder, title = f"{label(name)}_again{number}", f"{name} again {number}"
    result = capture(name, *ROWS[name][:2], folder, **caches)
    manifests = [Path(f"{place}.bundle/bundle.json") for place in (label(name), folder)]
    same = all(path.exists() for path in manifests) and manifests[0].read_text() == manifests[1].read_text()
    if same or not all(path.exists() for path in manifests):
        return report(title, same, "the same digest" if same else last_words(result))
    first, second = (path.read_text() for path in manifests)
    at = len(os.path.commonprefix([first, second]))
    report(title, False, f"from character {at}, after {first[at - 60:at]}: {first[at:at + 32]} or {second[at:at + 32]}")


def digests():
    """Those that tune themselves may choose anew, and then rightly differ."""
    names = [name for name, row in ROWS.items() if row[2] == "0" and not re.search("autotuned|compiled", name)]
    in_parallel([(capture_again, name, number + 1) for number in range(options.repeat) for name in names])


def profile(work):
    """What CUPTI saw the GPU do, in order."""
    import torch
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profiler:
        work()
        torch.cuda.synchronize()
    profiler.export_chrome_trace("profile.json")
    events = json.loads(Path("profile.json").read_text())["traceEvents"]
    return sorted((event for event in events if event.get("cat") in ["kernel", "gpu_memset", "gpu_memcpy"]), key=lambda event: event["ts"])


def shapes(steps):
    return [[step["name"], *(step["args"].get(key) for key in ["grid", "block", "shared memory", "bytes"])] for step in steps]


def median_span_ns(calls):
    return 1e3 * statistics.median(steps[-1]["ts"] + steps[-1]["dur"] - steps[0]["ts"] for steps in calls)


def time_original(name, replayed_cases):
    """For each case: the steps of each call under CUPTI, and the time between two events with no profiler. Both are paced as
    the harness is, and take as many copies of the tensors in turn."""
    import torch
    from krerun_capture import submission, tensors

    job = json.loads(Path(f"{label(name)}/first-job.json").read_text())
    function = submission.load(job["source"])
    generators = tensors.Generators(Path(label(name)))
    flush = torch.empty(2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda")
    driver = ctypes.CDLL("libcuda.so.1")
    torch.cuda.set_stream(stream := torch.cuda.Stream())
    for case, replayed in zip(job["cases"], replayed_cases):
        copies = [tensors.Tensors(case, generators) for _ in range(replayed["placements"])]
        for held in copies:
            held.refill(0)
            function(held.arguments, held.outputs)
        timed = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(41)]

        def launch(number):
            held = copies[number % len(copies)]
            held.refill(number % 3)
            torch.cuda.synchronize()
            time.sleep(0.002)
            driver.cuCtxResetPersistingL2Cache()
            torch.cuda._sleep(2000000)  # holds the stream while the rest is queued, as the gate does
            driver.cuMemsetD8Async(ctypes.c_void_p(flush.data_ptr()), 0, ctypes.c_size_t(len(flush)), ctypes.c_void_p(stream.cuda_stream))
            timed[number][0].record()
            function(held.arguments, held.outputs)
            timed[number][1].record()
            torch.cuda._sleep(1)

        def launch_all():
            for number in range(len(timed)):
                launch(number)
            torch.cuda.synchronize()

        launch_all()
        by_events = 1e6 * statistics.median(start.elapsed_time(stop) for start, stop in timed)
        events = profile(launch_all)
        marks = [index for index, event in enumerate(events) if "spin_kernel" in event["name"]]
        yield [events[start + 2:end] for start, end in zip(marks[::2], marks[1::2])], by_events


def times():
    """The replay is timed by the agent, and then by the same profiler as its original. Both must agree with the original."""
    names = [name for name in TIMED if re.search(options.only, name) and Path(f"{label(name)}.bundle").exists()]
    replays = {name: json.loads(run("krerun-agent", "check", f"{label(name)}.bundle", "--json").stdout)["measurement"] for name in names}
    sys.path.insert(0, label(names[0]))
    from krerun_capture.common import set_environment
    set_environment()  # so that the original finds the tuning choices that were captured
    replay_here = ctypes.CDLL(ROOT / "tests/gpu/libreplay_here.so").replay_here
    replay_here.restype = ctypes.c_bool
    print("µs: original and replay by CUPTI; the agent's time on CUPTI's scale; original and replay by events")
    for name, replay in replays.items():
        originals = list(time_original(name, replay["cases"]))
        events = profile(lambda: replay_here(f"{label(name)}.bundle".encode()) or failures.append(name))
        flushes = [index for index, event in enumerate(events) if event["args"].get("bytes") == replay["calibrationBefore"]["copyBytes"]]
        for case, (calls, by_events) in zip(replay["cases"], originals):
            title = f"{name} {'x'.join(map(str, case['axes'].values()))}"
            candidates = (events[index + 1:index + 1 + len(calls[0])] for index in flushes)
            if not (replayed := [steps for steps in candidates if shapes(steps) == shapes(calls[0])]):
                report(title, False, f"the replay never has the steps {shapes(calls[0])}")
                continue
            original, profiled = median_span_ns(calls), median_span_ns(replayed)
            memsets = case["plan"].get("smallMemsets", 0)
            scaled = case["medianNs"] + (1.25 * memsets - 2) * replay["calibrationBefore"]["timerNs"]
            report(title, all(abs(ours - original) <= max(0.03 * original, 500) for ours in [profiled, scaled]),
                   " ".join(f"{ns / 1e3:7.2f}" for ns in [original, profiled, scaled, by_events, case["medianNs"]])
                   + f"  small memsets: {memsets}" * bool(memsets))


def floors():
    """Of every receipt that the captures left."""
    calibrated = json.loads(run("krerun-agent", "calibrate", "--json").stdout)["file"]
    results = [run("krerun", "predict", receipt, "--profile", calibrated, "--json") for receipt in Path("state/checks").glob("*.json")]
    errors = [last_words(result) for result in results if result.returncode and "it has no times" not in result.stderr]
    shares = [case["floorSharePpm"] / 1e6 for result in results if result.stdout for case in json.loads(result.stdout)["cases"]]
    report("floors", not errors and max(shares) <= 1, " ".join(errors) or f"of {len(shares)} times, the highest floor is {max(shares):.0%}")


def write_catalog(files):
    """Made-up entries of GPU MODE's vectoradd board, one for each file, with its leader's time. Returns their digests."""
    rows = []

    def manifest(kind, spec):
        identity = {"apiVersion": "kernelindex.dev/v1alpha1", "kind": kind, "spec": spec}
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        return identity | {"metadata": {"name": "gpumode-vectoradd-v2"}}, f"sha256:{digest}"

    def add(table, key, value, digest):
        rows.append({"table": table, "row": {"manifest": value, key: digest}})
        return digest

    tensor = {"tensor": {"dtype": "fp16"}}
    operation = add("operations", "semanticDigest", *manifest("OperationSpec", {"inputs": [tensor] * 2, "outputs": [tensor]}))
    workload = add("workloads", "workloadDigest", *manifest("WorkloadSuite", {
        "operationSpecDigest": operation, "cases": [{"axes": {"size": size, "seed": 1}} for size in [1024, 16384]]}))
    protocol = manifest("BenchmarkProtocol", {"comparability": {"family": "gpumode_kernelbot"}})
    environment = manifest("ExecutionEnvironment", {"hardware": {"vendor": "nvidia", "product": "NVIDIA H100"}})
    runs = []
    for file in files:
        source = {"contentDigest": f"sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}"}
        implementation = add("implementations", "implementationDigest", *manifest("ImplementationRevision", {"source": source}))
        claim, digest = manifest("BenchmarkRun", {
            "implementationDigest": implementation, "workloadDigest": workload, "protocolDigest": protocol[1], "status": "passed",
            "environmentDigest": environment[1], "sourceNative": {"source": "gpumode-kernelbot"},
            "measurements": [{"metric": "score", "unit": "s", "statistic": "unspecified", "value": 0.000523}]})
        runs.append(add("benchmark_runs", "runDigest", {"run": claim, "protocol": protocol[0], "environment": environment[0]}, digest))
    Path("catalog.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return runs


def imported(publisher):
    """Two imported runs are captured, bound, endorsed, verified and compared. It needs an H100."""
    files = [SUBMISSIONS / "triton_add.py", SUBMISSIONS / "torch_add.py"]
    runs = write_catalog(files)
    run("krerun-coordinator", "import", "net", "catalog.jsonl")

    def verify(name, file):
        results = [run("krerun", "capture", file, "--run", name, "--output", label(name), "--json", **publisher),
                   run("krerun", "bind", name, label(name), **publisher)]
        results += [run("krerun-coordinator", "endorse", "net", name, json.loads(results[0].stdout or "{}").get("bundle"), "--yes"),
                    run("krerun", "request", name, "--wait", **publisher)]
        report(f"{file.name} imported", "Level   verified" in results[-1].stdout,
               "".join(re.findall("reproduced it.*", results[-1].stdout)) or " ".join(map(last_words, results)))

    for name, file in zip(runs, files):
        verify(name, file)
    compared = run("krerun", "request", runs[0], "--against", runs[1], "--wait", **publisher)
    Path("network_pair.log").write_text(compared.stdout)
    report("paired request", compared.returncode == 0, "".join(re.findall("passed; (ratio .*)", compared.stdout)) or last_words(compared))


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
        started.append(subprocess.Popen([ROOT / "bin/krerun-agent", "run", "--state", "runner", "--without-landlock",
                                         "--device=0", "--accept=any", "--never-yield", "--use-display-gpu"],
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
        imported(publisher)
        audit = run("krerun", "audit", url, "--log-key", "net/log.vkey", "--deep")
        report("audit", audit.returncode == 0, audit.stdout.strip().replace("\n", " ") or last_words(audit))
    finally:
        for process in reversed(started):
            process.terminate()
            process.wait()


def main():
    parts = [submissions, digests, times, floors, network]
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
parser.add_argument("--repeat", type=int, default=1, metavar="N", help="how many more captures of each must give the first one's digest")
parser.add_argument("parts", nargs="*")
options = parser.parse_args()
main()
