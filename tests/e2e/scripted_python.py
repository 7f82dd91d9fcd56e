"""Stands in for Python with PyTorch on a GPU, so that the rest of `krerun capture` can be tested.

It answers a job with the trace of one vectoradd launch from the stand-in driver's kernels. The
submission's file is not run: it is JSON that says which kernel, and what else happens."""

import hashlib
import json
import os
import signal
import struct
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
prefix = Path(sys.argv[-1])
job = json.loads(Path(f"{prefix}-job.json").read_text())
script = json.loads(Path(job["source"]["path"]).read_text(encoding="utf-8-sig"))
if script.get("crash"):
    sys.exit(7)
if script.get("edits"):
    Path(job["source"]["path"]).write_text("{}")
if script.get("interrupts"):  # as Ctrl-C does; the test has given krerun a process group of its own
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.killpg(0, signal.SIGINT)

code = (SOURCE / script.get("module", "kernels/vectoradd/kernel.ptx")).read_bytes()
digest = hashlib.sha256(code).hexdigest()
(prefix.parent / "blobs").mkdir(exist_ok=True)
(prefix.parent / "blobs" / digest).write_bytes(code)
with open(prefix.parent / "processes", "a") as tally:
    process = tally.tell()
    tally.write(".")
for number, case in enumerate(job["cases"]):
    count = case["axes"]["size"] ** 2
    addresses = [0x7F0000000000 + (job["padding"] << 30) + (index << 24) for index in range(3)]
    launch = {"type": "launch", "stream": 1, "entry": script.get("entry", "vectoradd"), "module": f"sha256:{digest}",
              "library": script.get("library", "triton"), "grid": [-(-count // 256), 1, 1], "block": [256, 1, 1],
              "arguments": [{"offset": 8 * index, "bytes": struct.pack("Q", word).hex()} for index, word in enumerate([*addresses, count])]}
    if "leftovers" in script:  # what each process in turn has in one more argument
        launch["arguments"].append({"offset": 32, "bytes": script["leftovers"][process % 4]})
    before = script.get("before", [])
    if script.get("uploads"):  # any blob will do, since the launch overwrites it
        before = [{"type": "upload", "stream": 1, "to": addresses[2], "bytes": 4, "blob": f"sha256:{digest}"}]
    memory = [{"address": address, "bytes": 2 * count, "holds": "fresh", "from": 0, "until": 99} for address in addresses]
    Path(f"{prefix}-{number}.json").write_text(json.dumps({"version": 1, "axes": case["axes"], "tensors": addresses, "memory": memory,
                                                           "events": [*before, launch], "addressHighs": [0x7F00]}))
if "size" in script and prefix.name == "first":
    trace = Path(f"{prefix}-0.json")
    trace.write_bytes(trace.read_bytes().ljust(script["size"]))
result = {"tools": [{"name": "torch", "version": "2.11.0"}], "value": script.get("value")}
Path(f"{prefix}-result.json").write_text(json.dumps({"failure": script["failure"]} if "failure" in script else result))
