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
# The libraries' workspaces begin at this size, and hold whatever was there before them.
SMALLEST_WORKSPACE = 1 << 20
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
            one, other = one.double(), other.double()
            gaps = (one - other).abs_().nan_to_num_(torch.inf, torch.inf)
            largest = max(largest, float(gaps.masked_fill_((one == other) | (one.isnan() & other.isnan()), 0).max()))
    return largest


def differ(first: list[Any], second: list[Any], second_again: Callable[[], list[Any]]) -> bool:
    change = distance(first, second)
    return change > 0 and change > NOISE_MARGIN * max(distance(second, second_again()) for _ in range(3))


class Examiner:
    """`run` calls the function, on other inputs or on the examined ones, and returns copies of its results.
    `run_moved` calls it on tensors at other addresses."""

    def __init__(self, run: Callable[[bool], list[Any]], run_moved: Callable[[], Any], blobs: Path,
                 holds_addresses: Callable[[bytes, int], bool]) -> None:
        self.run = run
        self.run_moved = run_moved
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

    def run_without(self, memory: Any) -> tuple[list[Any], Any]:
        """The results with zeros in that memory, and what the call left there."""
        # Other inputs go first, or a result that is left unwritten would still hold the right answer.
        self.run(False)
        saved = memory.clone()
        memory.zero_()
        results = self.run(True)
        left = memory.clone()
        memory.copy_(saved)
        return results, left

    def writes_its_pointers(self, memory: Any, saved: Any) -> bool:
        """Zeros would make a kernel fault if it only reads them, so this leaves it pointers to the former tensors."""
        self.run_moved()
        memory.copy_(saved)
        self.run_moved()
        is_written = not torch.equal(memory, saved)
        self.run(True)
        return is_written

    def classify_changing(self, memory: Any, baseline: list[Any]) -> Json:
        results = self.run_without(memory)[0]
        return {"holds": "state" if differ(baseline, results, lambda: self.run_without(memory)[0]) else "rewritten"}

    def classify_steady(self, memory: Any, saved: Any, baseline: list[Any]) -> Json:
        address, size = saved.data_ptr(), saved.numel()
        if not saved.any():
            return {"holds": "unread"}
        if size <= LARGEST_POINTER_TABLE and self.holds_addresses(download(address, size), size):
            return {"holds": "rewritten" if self.writes_its_pointers(memory, saved) else "addresses"}
        results, left = self.run_without(memory)
        # Zeros in a table of indices make a race, so the noise is taken with the table in place.
        if differ(results, baseline, lambda: self.run(True)):
            return {"holds": "uniform", "fill": int(saved[0])} if saved.min() == saved.max() else self.keep(address, size)
        if torch.equal(left, saved):
            return {"holds": "rewritten"}
        return (self.keep(address, size) if size < SMALLEST_WORKSPACE and not left.any() else {}) | {"holds": "idle"}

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
            is_steady = torch.equal(memory, before)
            item.update(self.classify_steady(memory, before, baseline) if is_steady else self.classify_changing(memory, baseline))
