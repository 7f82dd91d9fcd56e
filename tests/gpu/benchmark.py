#!/usr/bin/env python3
"""Measures the harness beside Triton's do_bench and CUPTI, and confirms its references with PyTorch.

Run it from a package, on a GPU host that has PyTorch, Triton and CuPy:
    tests/gpu/benchmark.py [references] [suites] [repeats] [pairs] [timers] [orders]
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64decode
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WARMUP_LAUNCHES = 3
SEEDS = 200
misses = []


def hold(name, condition):
    if not condition:
        misses.append(name)
    return "" if condition else "  MISSED"


def run(program, *arguments):
    result = subprocess.run([ROOT / "bin" / program, *map(str, arguments), "--json"], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr.splitlines()[-2:])
    return json.loads(result.stdout)


def pack(source, case=None):
    return run("krerun", "pack", ROOT / source, "--output", tempfile.mkdtemp(dir="."), *(["--case", case] if case else []))["folder"]


def check(bundle):
    return run("krerun-agent", "check", bundle)["measurement"]


def operations():
    return {path.parent.name: json.loads(path.read_text()) for path in sorted(ROOT.glob("kernels/*/operation.json"))}


def suites():
    """Each whole suite, from process start to signed receipt. This runs before PyTorch is loaded, as
    a child's peak memory starts from its parent's."""
    print("suite          wall s  kernels s  beyond s  largest case µs    GB/s  of copy  TFLOP/s")
    copy_bandwidth()
    for name, definition in operations().items():
        bundle = pack(f"kernels/{name}")
        started = time.monotonic()
        try:
            measurement = check(bundle)
        except RuntimeError as error:
            print(f"{name:13} {error}{hold(name, False)}")
            continue
        wall = time.monotonic() - started
        own = sum((len(b64decode(case["samplesNs"])) // 4 + WARMUP_LAUNCHES) * case["meanNs"] for case in measurement["cases"]) / 1e9
        last = measurement["cases"][-1]
        read, written, flops = (eval(definition[key], {}, last["axes"]) for key in ["bytesRead", "bytesWritten", "flops"])
        rate = (read + written) / last["medianNs"]
        share = rate / copy_bandwidth()
        streams = name in ["identity", "vecadd_u32", "vectoradd", "vectorsum", "grayscale"]
        good = (wall <= 1.6 if name == "vectoradd" else wall - own <= 10) and (share >= 0.85 or not streams)
        print(f"{name:13} {wall:7.2f} {own:10.2f} {wall - own:9.2f} {last['medianNs'] / 1e3:16.1f} {rate:7.0f} {share:8.0%} "
              f"{flops / last['medianNs'] / 1e3:8.1f}{hold(name, good)}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    print(f"copy bandwidth {copy_bandwidth():.0f} GB/s; peak host memory of any process {peak:.0f} MB{hold('memory', peak < 512)}")


def copy_bandwidth(known=[]):
    """Of the driver's own copy of 1 GiB, timed by the same harness."""
    if not known:
        copy = {"type": "copy", "to": {"buffer": "y"}, "from": {"buffer": "x"}, "bytes": "4 * size"}
        Path("copy.json").write_text(json.dumps({"version": 1, "name": "copy", "operation": "identity", "modules": [],
                                                 "plans": [{"steps": [copy]}]}))
        known.append(2 ** 31 / check(pack(Path("copy.json").resolve(), f"size={2 ** 28}"))["cases"][0]["medianNs"])
    return known[0]


def repeats():
    print("ten fresh processes            lowest µs  highest µs  spread")
    for name, case in [("vectoradd", None), ("matmul", "m=4096,n=5120,k=4096"), ("gemm_nt", "m=901,n=256,k=7168")]:
        bundle = pack(f"kernels/{name}", case)
        measurements = [check(bundle) for _ in range(10)]
        empty = [measurement["calibrationBefore"]["emptyLaunchNs"] for measurement in measurements]
        print(f"{'an empty kernel':28} {min(empty) / 1e3:11.2f} {max(empty) / 1e3:11.2f}")
        for results in zip(*(measurement["cases"] for measurement in measurements)):
            low, high = (pick(result["medianNs"] for result in results) for pick in [min, max])
            label = f"{name} {'x'.join(map(str, results[0]['axes'].values()))}"
            print(f"{label:28} {low / 1e3:11.2f} {high / 1e3:11.2f} {high / low - 1:7.2%}{hold(label, high - low <= max(low / 100, 150))}")


def pairs():
    """A bundle against itself must tie, and one that does the work 32 times must beat one that does it 33 times."""
    def repeated(count):
        plan = json.loads((ROOT / "kernels/vectoradd/plan.json").read_text())
        plan["plans"][0]["steps"] *= count
        Path("plan.json").write_text(json.dumps(plan))
        shutil.copy(ROOT / "kernels/vectoradd/kernel.ptx", ".")
        return pack(Path("plan.json").resolve(), "size=4096")

    print("five comparisons              lowest   highest  widest interval  holds the truth")
    sizes = [(f"size={size} against itself", *[pack("kernels/vectoradd", f"size={size}")] * 2, 1) for size in [1024, 16384]]
    for label, first, second, truth in [*sizes, ("32 launches against 33", repeated(32), repeated(33), 32 / 33)]:
        ratios = [{key: ppm / 1e6 for key, ppm in run("krerun-agent", "compare", first, second)["measurement"]["rival"]["ratio"].items()}
                  for _ in range(5)]
        middles = [ratio["ppm"] for ratio in ratios]
        held = sum(ratio["lowPpm"] <= truth <= ratio["highPpm"] for ratio in ratios)
        good = held >= 4 if truth == 1 else all(ratio["highPpm"] < 1 and abs(ratio["ppm"] - truth) < 0.003 for ratio in ratios)
        print(f"{label:27} {min(middles):8.4f} {max(middles):9.4f} {max(ratio['highPpm'] - ratio['lowPpm'] for ratio in ratios):16.4f} "
              f"{held:16}{hold(label, good)}")


def timers():
    """The same PTX and launch, three ways, each with a cold L2. CUPTI's is paced as the harness is."""
    import cupy
    import numpy
    import torch
    from triton.testing import do_bench

    flush = torch.empty(2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda")

    def cupti_ns(launch, entry, inputs):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(60):
                for tensor, fill in inputs:
                    fill(tensor)
                torch.cuda.synchronize()
                time.sleep(0.002)
                torch.cuda._sleep(200000)  # holds the stream while the rest is queued, as the gate does
                flush.zero_()
                launch()
                torch.cuda.synchronize()
        return 1e3 * statistics.median(event.device_time for event in profile.events() if event.name == entry)

    def half(count):
        return torch.empty(count, dtype=torch.float16, device="cuda")

    jobs = [("vectoradd", f"size={size}", (size * size // 2048,), [half(size * size) for _ in "abc"], [numpy.uint64(size * size)],
             torch.Tensor.normal_) for size in [1024, 2048, 4096, 16384]]
    jobs.append(("grayscale", "size=2048", (4096,), [torch.empty(n << 22, device="cuda") for n in [3, 1]], [numpy.uint64(1 << 22)],
                 torch.Tensor.uniform_))
    jobs.append(("matmul", "m=4096,n=5120,k=4096", (40, 32), [half(4096 * n) for n in [4096, 5120, 5120]],
                 [numpy.uint32(n) for n in [4096, 5120, 4096]], torch.Tensor.uniform_))
    print("µs                             do_bench    krerun     timer  empty  on CUPTI's scale     CUPTI")
    for name, case, grid, tensors, scalars, fill in jobs:
        kernel = cupy.RawModule(path=str(ROOT / f"kernels/{name}/kernel.ptx")).get_function(name)

        def launch():
            kernel(grid, (256,), (*(numpy.uint64(tensor.data_ptr()) for tensor in tensors), *scalars))

        cupti = cupti_ns(launch, name, [(tensor, fill) for tensor in tensors[:-1]])
        triton = do_bench(launch, return_mode="median") * 1e3
        measurement = check(pack(f"kernels/{name}", case))
        ours, calibration = measurement["cases"][0]["medianNs"], measurement["calibrationBefore"]
        scaled = ours - 2 * calibration["timerNs"]
        print(f"{name + ' ' + case:29} {triton:9.2f} {ours / 1e3:9.2f} {calibration['timerNs'] / 1e3:9.2f} "
              f"{calibration['emptyLaunchNs'] / 1e3:6.2f} {scaled / 1e3:17.2f} {cupti / 1e3:9.2f}"
              f"{hold(f'CUPTI {name} {case}', abs(scaled - cupti) <= max(cupti / 50, 500))}")


def references():
    import torch

    def product(a, b):
        return a.view(67, 1031) @ b.view(45, 1031).T

    cases = {
        "identity": ("size=100003", lambda x: x),
        "vecadd_u32": ("n=100003", lambda a, b: (a + b) % 2 ** 32),
        "vectoradd": ("size=301", lambda a, b: (a + b).half().double()),
        "vectorsum": ("size=1638400", lambda x: x.sum()),
        "prefixsum": ("size=262144", lambda x: x.cumsum(0)),
        "histogram": ("size=1310720,contention=40", lambda x: x.long().bincount(minlength=256).double()),
        "grayscale": ("size=512", lambda x: x.view(-1, 3) @ x.new_tensor([0.2989, 0.5870, 0.1140])),
        "sort": ("size=100000", lambda x: x.sort().values),
        "matmul": ("m=67,n=45,k=1031", lambda a, b: a.view(67, 1031) @ b.view(1031, 45)),
        "gemm_nt": ("m=67,n=45,k=1031", product),
        "gemm_nt_bf16": ("m=67,n=45,k=1031", product),
        "conv2d": ("batch=2,channels=5,size=31,kernelsize=8", lambda x, w: torch.conv2d(x.view(2, 5, 31, 31), w.view(5, 5, 8, 8))),
    }
    differences = []
    for name, definition in operations().items():
        case, compute = cases[name]
        axes = {axis: int(value) for axis, value in (pair.split("=") for pair in case.split(","))}
        sizes = [eval("*".join(map(str, tensor["tensor"]["shape"])), {}, axes) for tensor in definition["manifest"]["spec"]["inputs"]]
        dump = subprocess.run([ROOT / "tests/gpu/dump_reference", name, case], capture_output=True, check=True).stdout
        values = torch.frombuffer(bytearray(dump), dtype=torch.float64).cuda()
        *inputs, ours = values.split([*sizes, len(values) - sum(sizes)])
        theirs = compute(*inputs).flatten()
        difference = float((ours - theirs).abs().max() / theirs.abs().max())
        differences.append(f"{name} {difference:.0e}{hold(f'reference {name}', ours.shape == theirs.shape and difference < 1e-12)}")
    print("largest difference from PyTorch in float64, over the largest value:", ", ".join(differences))


def orders():
    for plan in sorted(ROOT.glob("tests/kernels/orders_*.json"), reverse=True):
        *alarms, count = subprocess.run([ROOT / "tests/gpu/many_seeds", pack(plan), str(SEEDS)], stdout=subprocess.PIPE, text=True,
                                        check=True).stdout.splitlines()
        print(f"{plan.stem}: {count} false alarms in {SEEDS} seeds{hold(plan.stem, count == '0')}", *alarms[:2])


def main():
    parts = {part.__name__: part for part in [suites, repeats, pairs, orders, references, timers]}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["KRERUN_STATE"] = folder
        print(check(pack("kernels/vectoradd", "size=64"))["device"]["hardware"]["product"])
        for name, part in parts.items():
            if name in sys.argv or len(sys.argv) == 1:
                print()
                part()
    sys.exit(f"missed: {', '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
