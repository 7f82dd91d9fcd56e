"""A case's tensors, with inputs from the harness's own generators."""

import ctypes
import math
import struct
from pathlib import Path
from typing import Any

import torch

from .common import Json, Stop

TYPE_NAMES = {"fp8_e4m3": "float8_e4m3fn", "fp8_e5m2": "float8_e5m2", "fp16": "float16", "bf16": "bfloat16",
              "fp32": "float32", "fp64": "float64"}
# Keeps a pointer to the end of one tensor from being the start of the next.
GAP_BYTES = 512
POISON = 0xFF


def torch_type(name: str) -> Any:
    return getattr(torch, TYPE_NAMES.get(name, name))


def raw_bytes(address: int, size: int) -> Any:
    """Any device memory as a tensor, without a copy."""
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(type("Memory", (), {"__cuda_array_interface__": interface})(), device="cuda")


def bytes_of(tensor: Any) -> Any:
    return raw_bytes(tensor.data_ptr(), tensor.nbytes)


def call_driver(name: str, *arguments: Any) -> None:
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise Stop("environment", f"{name} failed with CUDA error {status}", "Check the GPU with `krerun-agent check --small`.")


def download(address: int, size: int) -> bytes:
    data = ctypes.create_string_buffer(size)
    call_driver("cuMemcpyDtoH_v2", data, ctypes.c_uint64(address), ctypes.c_size_t(size))
    return data.raw


class Generators:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kernels: dict[str, ctypes.c_void_p] = {}

    def fill(self, tensor: Any, recipe: Json) -> None:
        """The recipe has a kernel's name and its argument, whose first eight bytes are for the address."""
        entry = recipe["entry"]
        if entry not in self.kernels:
            module, self.kernels[entry] = ctypes.c_void_p(), ctypes.c_void_p()
            call_driver("cuModuleLoadData", ctypes.byref(module), (self.folder / f"{entry}.ptx").read_bytes())
            call_driver("cuModuleGetFunction", ctypes.byref(self.kernels[entry]), module, entry.encode())
        span = ctypes.create_string_buffer(struct.pack("Q", tensor.data_ptr()) + bytes.fromhex(recipe["span"])[8:])
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(span))
        call_driver("cuLaunchKernel", self.kernels[entry], 2048, 1, 1, 256, 1, 1, 0, None, arguments, None)


def allocate(description: Json) -> Any:
    empty = torch.empty(0, dtype=torch_type(description["dtype"]), device="cuda")
    size = math.prod(description["shape"]) * empty.element_size()
    return empty.set_(torch.empty(size + GAP_BYTES, dtype=torch.uint8, device="cuda").untyped_storage(), 0, description["shape"])


class Tensors:
    def __init__(self, case: Json, generators: Generators) -> None:
        self.case = case
        self.generators = generators
        self.inputs = {item["name"]: allocate(item) for item in case["inputs"] if "shape" in item}
        self.outputs = [allocate(item) for item in case["outputs"]]
        self.arguments = [self.inputs[item["name"]] if "shape" in item else float(item["value"]) if item["isReal"] else item["value"]
                          for item in case["inputs"]]

    def refill(self, input_set: int) -> None:
        torch.cuda.synchronize()
        for item in self.case["inputs"]:
            if "shape" in item:
                self.generators.fill(self.inputs[item["name"]], item["sets"][input_set])
        for output in self.outputs:
            bytes_of(output).fill_(POISON)
        torch.cuda.synchronize()

    def values(self, returned: Any) -> list[Any]:
        """What it returned for each output of the operation, in its order."""
        wanted = self.case["outputs"]
        if isinstance(returned, dict):
            returned = [returned.get(item["name"]) for item in wanted]
        values = list(returned) if isinstance(returned, (tuple, list)) else [returned]
        if len(values) != len(wanted):
            raise Stop("refused", f"it returns {len(values)} values, and the operation has {len(wanted)}",
                       f"Return {', '.join(item['name'] for item in wanted)}.")
        return values

    def results(self, returned: Any) -> list[Any]:
        return [as_output(value, item) for value, item in zip(self.values(returned), self.case["outputs"])]


def as_output(value: Any, wanted: Json) -> Any:
    name = wanted["name"]
    if not torch.is_tensor(value) and hasattr(value, "__cuda_array_interface__"):
        value = torch.as_tensor(value, device="cuda")
    if value is None:
        raise Stop("refused", f"it returns None for '{name}'", "Return the result, or take the outputs as the last arguments.")
    if not torch.is_tensor(value) or not value.is_cuda:
        raise Stop("refused", f"the result passes through the host: '{name}' is returned as a {type(value).__name__} in host memory",
                   "Compute and return it on the GPU.")
    if value.dtype != torch_type(wanted["dtype"]) or value.numel() != math.prod(wanted["shape"]):
        raise Stop("refused", f"it returns '{name}' as {value.dtype} {list(value.shape)}, not {wanted['dtype']} {wanted['shape']}",
                   "Convert it inside the function, so that the conversion is timed.")
    if not value.is_contiguous():
        raise Stop("refused", f"it returns '{name}' with the strides {value.stride()}, and an output is contiguous",
                   "Call .contiguous() inside the function, so that the copy is timed.")
    return value
