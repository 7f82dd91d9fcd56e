"""Records one call of the function for each case."""

import contextlib
import ctypes
import functools
import gc
import importlib.metadata
import json
import platform
import sys
import time
from pathlib import Path
from typing import Any

import torch

from . import allocations, submission
from .addresses import zero_new_memory
from .common import Json, Stop
from .contents import Examiner
from .tensors import Generators, Tensors, bytes_of, torch_type
from .tuning import remember_choices

# The job's three sets of inputs for each case.
WARM_UP, RECORDED, EXAMINED = range(3)
# Linux puts stacks, heaps and libraries above this. The driver's fixed ranges below it have
# upper halves, such as 256, that are also common values.
LOWEST_HIGH = 0x5000
HISTORY_ENTRIES = 1_000_000
TOOLS = ["triton", "cupy", "cutlass", "flashinfer"]


def process_maps() -> list[list[str]]:
    return [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]


def address_space() -> Json:
    """What tells an address from a number in this process: the upper halves that one can have, and the ranges below 4 GiB."""
    highs: set[int] = set()
    low_ranges = []
    for fields in process_maps():
        start, end = (int(text, 16) for text in fields[0].split("-"))
        if end < 1 << 32:
            low_ranges.append({"from": start, "until": end})
        elif start >> 32 >= LOWEST_HIGH and end < 1 << 48:
            highs.update(range(start >> 32, (end >> 32) + 1))
    return {"addressHighs": sorted(highs), "lowRanges": low_ranges}


def open_recorder(job: Json, blobs: Path) -> ctypes.CDLL:
    """PyTorch brings the CUPTI that suits it, and a process can have only one."""
    loaded = [fields[-1] for fields in process_maps() if "/libcupti.so" in fields[-1]]
    cupti = loaded[0] if loaded else f"libcupti.so.{torch.version.cuda.split('.')[0]}"
    recorder = ctypes.CDLL(job["recorder"])
    recorder.recorder_open.restype = recorder.recorder_end.restype = ctypes.c_char_p
    recorder.recorder_holds_addresses.restype = ctypes.c_bool
    recorder.recorder_holds_addresses.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    if problem := recorder.recorder_open(cupti.encode(), bytes(blobs)):
        raise Stop("environment", f"the recorder cannot start: {problem.decode()}",
                   "It needs driver 550 or newer, and CUPTI, which PyTorch's CUDA wheels include.")
    return recorder


def tool_versions() -> list[Json]:
    versions = {"python": platform.python_version(), "torch": torch.__version__, "cuda": torch.version.cuda}
    versions |= {name: getattr(sys.modules[name], "__version__", "") for name in TOOLS if name in sys.modules}
    for library in ("cublas", "cudnn"):
        for suffix in ("", f"-cu{torch.version.cuda.split('.')[0]}"):
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                versions[library] = importlib.metadata.version(f"nvidia-{library}{suffix}")
    return [{"name": name, "version": str(version)[:47]} for name, version in sorted(versions.items()) if version]


def undo_cupys_rounding(values: list[Any], memory: list[Json]) -> None:
    """An array that was made at import came from CuPy's pool, in a larger block."""
    for value in values:
        if type(value).__module__.startswith("cupy") and value.base is None:
            for item in memory:
                if item["address"] == value.data.ptr and item["bytes"] == value.data.mem.size:
                    item["bytes"] = value.nbytes


class Session:
    def __init__(self, job: Json, folder: Path) -> None:
        self.job = job
        self.folder = folder
        self.blobs = folder / "blobs"
        self.blobs.mkdir(exist_ok=True)
        self.recorder = open_recorder(job, self.blobs)
        zero_new_memory(self.recorder)  # before the file is loaded, which may already build a graph's arguments
        if not torch.cuda.is_available():
            raise Stop("environment", "PyTorch finds no GPU", "Check that `nvidia-smi` works, and CUDA_VISIBLE_DEVICES.")
        torch.cuda.init()
        torch.cuda.memory._record_memory_history(context=None, stacks="python", max_entries=HISTORY_ENTRIES)
        # These move every later tensor, the small ones and the large.
        self.padding = [torch.empty(size * (1 + job["padding"]), dtype=torch.uint8, device="cuda") for size in (1536, 3 << 19)]
        self.generators = Generators(folder)
        self.function = submission.load(job["source"], torch_type(job["widen"]) if "widen" in job else None)

    def call(self, tensors: Tensors) -> Any:
        if "cupy" in sys.modules:
            # Without its pool, the driver sees each of CuPy's arrays at its real size.
            sys.modules["cupy"].cuda.set_allocator(None)
        remember_choices(self.folder)
        return self.function(tensors.arguments, tensors.outputs)

    def run(self, tensors: Tensors, input_set: int) -> list[Any]:
        tensors.refill(input_set)
        returned = self.call(tensors)
        torch.cuda.synchronize()
        return [result.detach().clone() for result in tensors.results(returned)]

    def warm_up(self, tensors: Tensors) -> None:
        for _ in range(self.job["warmUps"]):
            self.run(tensors, WARM_UP)
        used = {name: bytes_of(tensor).clone() for name, tensor in tensors.inputs.items()}
        tensors.refill(WARM_UP)
        for name, tensor in tensors.inputs.items():
            if not torch.equal(used[name], bytes_of(tensor)):
                raise Stop("wrong", f"it changes its input '{name}'", "Write to the output, or to a tensor of its own.")

    def record(self, case: Json) -> Json:
        tensors = Tensors(case, self.generators)
        self.warm_up(tensors)
        tensors.refill(RECORDED)
        gc.collect()
        before = torch.cuda.memory._snapshot()
        began = time.time_ns() // 1000
        time.sleep(0.001)
        self.recorder.recorder_begin()
        returned = self.call(tensors)
        recorded = json.loads(self.recorder.recorder_end())
        after = torch.cuda.memory._snapshot()
        torch.cuda.synchronize()

        events = recorded["events"]
        memory = allocations.during_call(recorded, before, after, began)
        for tensor in [*tensors.inputs.values(), *tensors.outputs]:
            next(item for item in memory if item["address"] == tensor.data_ptr()).update(bytes=tensor.nbytes, holds="fresh")
        undo_cupys_rounding(tensors.values(returned), memory)
        addresses = [tensor.data_ptr() for tensor in [*tensors.inputs.values(), *tensors.results(returned)]]
        del returned
        moved = functools.cache(lambda: Tensors(case, self.generators))
        examiner = Examiner(lambda examined: self.run(tensors, EXAMINED if examined else WARM_UP), lambda: self.run(moved(), WARM_UP),
                            self.blobs, self.recorder.recorder_holds_addresses)
        examiner.examine(events, memory, set(addresses))
        return {"version": 1, "axes": case["axes"], "tensors": addresses, "memory": memory, "events": events} | address_space()

    def record_all(self, prefix: Path) -> Json:
        for number, case in enumerate(self.job["cases"]):
            try:
                Path(f"{prefix}-{number}.json").write_text(json.dumps(self.record(case)))
            except Stop as stop:
                stop.report["case"] = number
                raise
        if not self.job["padding"] and (files := submission.imported_neighbours(self.job["source"])):
            print(f"It imports {', '.join(files)} from beside it, which the source's digest does not cover.", file=sys.stderr)
        return {"tools": tool_versions()}

    def probe(self) -> Json:
        """One element of the result, which tells a wrong submission from a wrong capture of it."""
        tensors = Tensors(self.job["cases"][0], self.generators)
        self.warm_up(tensors)
        names = [output["name"] for output in tensors.case["outputs"]]
        result = self.run(tensors, RECORDED)[names.index(self.job["probe"]["output"])]
        return {"value": repr(float(result.flatten()[self.job["probe"]["index"]].double()))}
