"""Which allocations existed for each recorded event. The driver sees only the large segments that
PyTorch cuts its tensors from, so this puts those tensors in their place. It needs no GPU."""

from bisect import bisect
from collections.abc import Iterator

from .common import Json

STILL_HELD = 2 ** 53 - 1


def allocation(address: int, size: int, holds: str, first_event: int = 0) -> Json:
    return {"address": address, "bytes": size, "holds": holds, "from": first_event, "until": STILL_HELD}


def lies_in(address: int, segments: list[Json]) -> bool:
    return any(0 <= address - segment["address"] < segment["total_size"] for segment in segments)


def live_blocks(snapshot: Json) -> Iterator[Json]:
    for segment in snapshot["segments"]:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                yield allocation(address, block["requested_size"], "unread")
            address += block["size"]


def graph_blocks(segment: Json, history: list[Json], capture_times: list[int]) -> list[Json]:
    """A graph goes on using the tensors that existed while it was captured. Those that overlap are one buffer."""
    ranges: list[tuple[int, int]] = []
    born: dict[int, Json] = {}
    for entry in history:
        if entry["action"] == "segment_alloc" and entry["addr"] == segment["address"]:
            ranges.clear()
        elif entry["action"] == "alloc" and lies_in(entry["addr"], [segment]):
            born[entry["addr"]] = entry
        elif entry["action"] == "free_requested" and (birth := born.pop(entry["addr"], None)):
            first, last = (bisect(capture_times, item["time_us"]) for item in (birth, entry))
            if first != last or first % 2:
                ranges.append((birth["addr"], birth["addr"] + birth["size"]))
    ranges += [(address, address + entry["size"]) for address, entry in born.items()]
    merged: list[list[int]] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return [allocation(start, end - start, "unread") for start, end in merged]


def during_call(recorded: Json, before: Json, after: Json, began: int) -> list[Json]:
    """`before` and `after` are snapshots of PyTorch's allocator. Times are in microseconds."""
    event_times = [event["microseconds"] for event in recorded["events"]]
    history = [entry for entries in after["device_traces"] for entry in entries]
    of_call = [entry for entry in history if entry["time_us"] >= began]
    blocks = list(live_blocks(before))
    held = {block["address"]: block for block in blocks}
    for entry in of_call:
        position = bisect(event_times, entry["time_us"])
        if entry["action"] == "alloc":
            blocks.append(allocation(entry["addr"], entry["size"], "fresh", position))
            held[entry["addr"]] = blocks[-1]
        elif entry["action"] == "free_requested" and entry["addr"] in held:
            held.pop(entry["addr"])["until"] = position

    pools = [segment for segment in after["segments"] if any(segment["segment_pool_id"])]
    segments = {segment["address"] for snapshot in (before, after) for segment in snapshot["segments"]}
    segments |= {entry["addr"] for entry in of_call if entry["action"] == "segment_alloc"}
    return ([item for item in recorded["memory"] if item["address"] not in segments]
            + [block for block in blocks if not lies_in(block["address"], pools)]
            + [block for segment in pools for block in graph_blocks(segment, history, recorded["captureTimes"])])
