"""Finds out what matters in the device memory that a call uses and did not allocate: a library's
workspace needs no contents, and a table that was made at import needs all of them."""

import hashlib
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from .allocations import STILL_HELD
from .common import Json
from .tensors import bytes_of, download, raw_bytes

BLOB_LIMIT = 64 << 20
LARGEST_POINTER_TABLE = 1 << 16
# How far a result may move, in multiples of what it moves by itself, and still count as the same.
NOISE_MARGIN = 4


def all_events(events: list[Json]) -> Iterator[Json]:
    for event in events:
        yield event
        yield from all_events(event.get("nodes", []))


def mentioned_addresses(events: list[Json]) -> set[int]:
    addresses: set[int] = set()
    for event in all_events(events):
        addresses.update(event[key] for key in ("to", "from") if key in event)
        for argument in event.get("arguments", []):
            data = bytes.fromhex(argument["bytes"])[-argument["offset"] % 8:]
            addresses.update(struct.unpack_from(f"{len(data) // 8}Q", data))
    return addresses


def distance(first: list[Any], second: list[Any]) -> float:
    largest = 0.0
    for one, other in zip(first, second):
        if not torch.equal(bytes_of(one), bytes_of(other)):
            largest = max(largest, float((one.double() - other.double()).abs().nan_to_num(torch.inf, torch.inf).max()))
    return largest


class Examiner:
    """`run` calls the function, on other inputs or on the examined ones, and returns copies of its results."""

    def __init__(self, run: Callable[[bool], list[Any]], blobs: Path, holds_addresses: Callable[[bytes, int], bool]) -> None:
        self.run = run
        self.blobs = blobs
        self.holds_addresses = holds_addresses

    def keep(self, address: int, size: int) -> Json:
        if size > BLOB_LIMIT:
            return {"holds": "too_much"}
        data = download(address, size)
        if self.holds_addresses(data, size):
            return {"holds": "addresses"}
        digest = hashlib.sha256(data).hexdigest()
        (self.blobs / digest).write_bytes(data)
        return {"holds": "constant", "blob": f"sha256:{digest}"}

    def run_without(self, memory: Any) -> list[Any]:
        # Other inputs go first, or a result that is left unwritten would still hold the right answer.
        self.run(False)
        saved = memory.clone()
        memory.zero_()
        results = self.run(True)
        memory.copy_(saved)
        return results

    def is_read(self, memory: Any, baseline: list[Any]) -> bool:
        results = self.run_without(memory)
        change = distance(baseline, results)
        return change > 0 and change > NOISE_MARGIN * max(distance(results, self.run_without(memory)) for _ in range(3))

    def classify(self, memory: Any, saved: Any, baseline: list[Any]) -> Json:
        if not torch.equal(memory, saved):
            return {"holds": "state" if self.is_read(memory, baseline) else "rewritten"}
        if not saved.any():
            return {"holds": "unread"}
        # Zeroing a table of pointers would make the kernel fault.
        address, size = saved.data_ptr(), saved.numel()
        if size <= LARGEST_POINTER_TABLE and self.holds_addresses(download(address, size), size):
            return {"holds": "addresses"}
        if not self.is_read(memory, baseline):
            return {"holds": "unread"}
        return {"holds": "uniform", "fill": int(saved[0])} if saved.min() == saved.max() else self.keep(address, size)

    def examine(self, events: list[Json], allocations: list[Json], tensors: set[int]) -> None:
        """Fills in "holds" for each allocation that was there before the call, and each module's variable."""
        addresses = mentioned_addresses(events)
        old = [item for item in allocations if item["holds"] == "unread" and item["until"] == STILL_HELD and item["address"] not in tensors
               and any(0 <= address - item["address"] <= item["bytes"] for address in addresses)]
        for variable in (variable for event in all_events(events) for variable in event.get("globals", [])):
            variable.update(self.keep(variable["address"], variable["bytes"]))
        memories = [raw_bytes(item["address"], item["bytes"]) for item in old]
        saved = [memory.clone() for memory in memories]
        baseline = self.run(True) if old else []
        for item, memory, before in zip(old, memories, saved):
            item.update(self.classify(memory, before, baseline))
