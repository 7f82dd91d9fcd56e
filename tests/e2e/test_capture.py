"""krerun capture around its Python driver, which scripted_python.py stands in for."""

import hashlib
import http.server
import json
import os
import pty
import shutil
import subprocess
import sys
import threading
import unittest

from harness import BUILD, SOURCE, Case, NetworkCase
from kernelindex import SOURCE_CODE, Catalog, Index

sys.path.insert(0, str(SOURCE / "client/capture"))
from krerun_capture import allocations  # noqa: E402


class Capturing:
    def setUp(self):
        super().setUp()
        # The scripted Python never loads the recorder, so any file will do where none was built.
        shutil.copytree(BUILD / "bin", self.folder / "install/bin")
        self.write("install/lib/krerun/libkrerun-recorder.so", "")
        self.write("python", f'#!/bin/sh\nexec {sys.executable} -B {SOURCE}/tests/e2e/scripted_python.py "$@"\n')
        (self.folder / "python").chmod(0o755)
        (self.folder / "tmp").mkdir()
        self.env |= {"PATH": f"{self.folder}/install/bin:/usr/bin:/bin", "KRERUN_PYTHON": "./python", "TMPDIR": "tmp"}

    def capture(self, file="My Kernel.py", **script):
        if file == "My Kernel.py":
            self.write(file, script)
        return ["krerun", "capture", file, "--operation", "vectoradd", "--case", "size=33", "--case", "size=64"]

    def job(self, file):
        shutil.rmtree(self.folder / "kept", ignore_errors=True)
        result = self.json(*self.capture(file), "--keep", "kept")
        return result, json.loads(self.read("kept/first-job.json"))["source"]


class Locally(Capturing, Case):
    def test_a_bundle_records_its_origin_and_holds_each_module_once(self):
        result = self.call(*self.capture(), "--license", "MIT")
        self.assertIn("This executes My Kernel.py on this machine", result.stderr)
        bundle = json.loads(self.read("my_kernel.bundle/bundle.json"))
        self.assertEqual(bundle["capture"], {"source": f"sha256:{hashlib.sha256(b'{}').hexdigest()}", "entry": "custom_kernel",
                                             "tools": [{"name": "torch", "version": "2.11.0"}]})
        self.assertEqual(([module["library"] for module in bundle["modules"]], bundle["license"]), (["triton"], "MIT"))
        self.assertEqual((len(self.names("my_kernel.bundle/blobs")), self.names("tmp")), (1, []))

    def capture_padded(self, leftovers, *options, exits=0, **script):
        """Captures a kernel with one more argument, which has these bytes in each process in turn."""
        code = (SOURCE / "kernels/vectoradd/kernel.ptx").read_text().replace(".entry vectoradd(", ".entry padded_vectoradd(")
        code = code.replace("vectoradd_param_3\n", "vectoradd_param_3, .param .align 4 .b8 more[12]\n")
        module = str(self.folder / self.write("padded.ptx", code))
        shutil.rmtree(self.folder / "kept", ignore_errors=True)
        command = self.capture(module=module, entry="padded_vectoradd", leftovers=leftovers, **script)
        return self.call(*command, "--keep", "kept", *options, code=exits)

    def test_zeroing_a_member_does_not_mend_a_wrong_kernel(self):
        # The last byte is how many elements the kernel leaves out.
        varying = [f"0900000000000000000000{left_out}" for left_out in ("19", "29", "39", "49")]
        self.assertRegex(self.capture_padded(varying, exits=1, value="nan").stderr, r"it is wrong: size=33.*c\[1064\] is -?nan")
        self.assertEqual(list(self.folder.glob("*.bundle")), [])
        self.capture_padded(varying, "--even-if-wrong", exits=1, value="nan")
        self.call("krerun-agent", "check", "my_kernel.bundle", code=1)

    def test_a_member_that_varies_only_in_a_later_process_is_replayed_as_it_was(self):
        varying = [f"0900000000000000000000{left_out}" for left_out in ("18", "18", "18", "28")]
        self.assertRegex(self.capture_padded(varying, exits=1, value="nan").stderr, r"it is wrong: size=33.*c\[1065\] is -?nan")

    def test_every_doubt_is_told(self):
        told = self.capture_padded([f"09000000{varies}00000000000000" for varies in ("10", "20", "30", "40")], uploads=True).stderr
        self.assertEqual(told.count("Bytes of argument 4 of step 1 (padded_vectoradd) differ between the captures"), 1)
        self.assertRegex(told, r"Each call uploads \d.*A replay copies that within the GPU")

    def test_each_process_keeps_its_own_trace(self):
        leftovers = [f"09000000{varies}00000000000000" for varies in ("10", "20", "30", "40")]
        self.capture_padded(leftovers)
        traces = [json.loads(self.read(f"kept/{name}-0.json")) for name in ("first", "second", "third", "fourth")]
        self.assertEqual([trace["events"][0]["arguments"][-1]["bytes"] for trace in traces], leftovers)

    def test_a_pointer_that_later_processes_do_not_share_is_warned_of(self):
        def warnings(*tensors):
            # Each holds the address of a tensor, then a flag on the upper half of an old address, which needs no warning.
            pointers = [0x7F0000000000 + (min(process, 1) << 30) + (tensor << 24) for process, tensor in enumerate(tensors)]
            return self.capture_padded([pointer.to_bytes(8, "little").hex() + "017f0000" for pointer in pointers]).stderr

        self.assertIn("An argument of padded_vectoradd points to other memory in some processes", warnings(0, 0, 0, 1))
        self.assertNotIn("other memory", warnings(0, 0, 0, 0))

    def test_more_processes_are_recorded_only_where_arguments_may_hold_leftovers(self):
        def argument(*recorded):
            self.capture_padded([f"09000000{varies}000000{often_alike}000000" for varies, often_alike in recorded])
            plans = json.loads(self.read("my_kernel.bundle/bundle.json"))["plans"]
            return len(self.read("kept/processes")), {plan["steps"][0]["arguments"][-1]["bytes"] for plan in plans}

        self.assertEqual(argument(("11", "c3"), ("11", "c3")), (2, {"0900000011000000c3000000"}))
        self.assertEqual(argument(*[("11", "c0")] * 4), (4, {"0900000011000000c0000000"}))
        self.assertEqual(argument(*[("11", "c0")] * 3, ("11", "80")), (4, {"090000001100000000000000"}))
        self.assertEqual(argument(("10", "c0"), ("20", "c0"), ("30", "c0"), ("40", "80")), (4, {"090000000000000000000000"}))
        self.assertEqual(argument(("10", "c0"), ("20", "c0"), ("30", "80"), ("10", "c0")), (4, {"090000000000000000000000"}))

    def test_a_file_saved_on_windows_gives_the_same_bundle(self):
        digests = set()
        for encoding, end in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]:
            digests.add(self.json(*self.capture(self.write("k.py", f"{{{end}}}{end}".encode(encoding))))["bundle"])
        self.assertEqual(len(digests), 1)
        sources = [{"path": "a.py", "content": "{\n}"}, {"path": "b.py", "content": "\n"}]
        for listed in [sources, [source | {"content": source["content"].replace("\n", "\r\n")} for source in reversed(sources)]]:
            digests.add(self.json(*self.capture(self.write("s.json", {"spec": {"entry_point": "a.py::run"}, "sources": listed})))["bundle"])
        self.assertEqual(len(digests), 2)

    def test_each_form_of_submission_has_its_convention(self):
        self.write("k.py", {})
        solution = {"name": "A Solution", "spec": {"entry_point": "code/main.py::run"},
                    "sources": [{"path": "code/main.py", "content": "{}"}]}
        self.write("passing.json", solution)
        self.write("returning.json", solution | {"spec": solution["spec"] | {"destination_passing_style": False}})
        for file, function, convention, folder in [("k.py", "custom_kernel", "tuple", "k.bundle"),
                                                   ("k.py:add", "add", "either", "k.bundle"),
                                                   ("passing.json", "run", "either", "a_solution.bundle"),
                                                   ("returning.json", "run", "returning", "a_solution.bundle")]:
            result, source = self.job(file)
            self.assertEqual((source["function"], source["convention"], result["folder"]), (function, convention, folder))

    def test_bad_input_is_refused_before_anything_is_executed(self):
        def solution(path, entry):
            return self.write("s.json", {"spec": {"entry_point": entry}, "sources": [{"path": path, "content": ""}]})

        self.write("python", "#!/bin/sh\ntouch executed\n")
        self.refused(2, "neither Python nor JSON", *self.capture("kernel.cu"))
        self.refused(2, "cannot read absent.py", *self.capture("absent.py:run"))
        self.refused(2, "only Python and Triton", *self.capture(solution("main.cpp", "main.cpp::run")), remedy="load_inline")
        self.refused(2, r"sources\[0\] is not a file inside", *self.capture(solution("../../main.py", "main.py::run")))
        self.refused(2, "other.py is not among its sources", *self.capture(solution("main.py", "other.py::run")))
        self.refused(2, "a solution has", *self.capture(self.write("s.json", [])))
        self.refused(2, "listed twice", *self.capture(), "--case", "size=33")
        self.refused(2, "does not have the axes", *self.capture(), "--case", "n=3")
        self.refused(2, "--name: must be a name", *self.capture(), "--name", "A B")
        self.refused(2, "install already exists", *self.capture(), "--output", "install")
        self.refused(2, "folders of their own", *self.capture(), "--keep", "both", "--output", "both")
        self.refused(2, "--keep: install already exists", *self.capture(), "--keep", "install")
        (self.folder / "install/lib/krerun/libkrerun-recorder.so").unlink()
        self.refused(3, "built without CUPTI's headers", *self.capture(), remedy="CUPTI_INCLUDE_DIR")
        self.assertEqual((self.names("tmp"), (self.folder / "executed").exists()), ([], False))

    def test_a_capture_that_fails_writes_no_bundle(self):
        zeros = {"module": "tests/kernels/cheats.ptx", "entry": "writes_zeros"}
        self.refused(1, r"it is wrong: size=33, launch 0: c\[\d\] is 0 .*the original gives 0", *self.capture(**zeros, value="0.0"))
        self.refused(1, "wrong when replayed: .*past the end of 'c'", *self.capture(**zeros | {"entry": "writes_past_the_end"}))
        self.refused(2, "after 0 steps it uses a texture", *self.capture(before=[{"type": "unsupported", "what": "a texture"}]))
        stray = {"type": "upload", "stream": 1, "to": 4096, "bytes": 4}
        self.refused(2, "uploads to memory that is no allocation", *self.capture(before=[stray]))
        self.refused(2, "changed while it was being captured", *self.capture(edits=True))
        self.refused(3, "ended by signal 2", *self.capture(interrupts=True), start_new_session=True)
        raised = {"kind": "refused", "message": "it raised", "remedy": "Mend it.", "case": 1}
        self.refused(2, "size=64: it raised", *self.capture(failure=raised))
        self.refused(3, "exited with status 7 before it had finished", *self.capture(crash=True))
        self.refused(3, "cannot run absent", *self.capture(), "--python", "absent", remedy="--python")
        self.refused(3, "the replay: .*finds no GPU", *self.capture(), env={"KRERUN_STAND_IN_FAIL": "cuInit:100"})
        self.assertEqual((list(self.folder.glob("*.bundle")), self.names("tmp")), ([], []))
        self.refused(1, "it is wrong", *self.capture(**zeros, value="nan"), "--even-if-wrong", remedy="No bundle is kept")
        self.assertEqual(list(self.folder.glob("*.bundle")), [])
        self.refused(1, "it is wrong", *self.capture(**zeros, value="0"), "--even-if-wrong", remedy="The bundle is kept")
        self.call("krerun-agent", "check", "my_kernel.bundle", code=1)

    def test_the_real_driver_says_that_pytorch_is_missing(self):
        self.refused(3, "cannot import PyTorch|not built for CUDA", *self.capture(), "--python", sys.executable, remedy="--python")


class OnANetwork(Capturing, NetworkCase):
    def test_three_commands_reach_verified(self):
        self.join("runner", "operator")
        self.agent("runner")
        self.assertIn("A replay does not wait", self.call(*self.capture(before=[{"type": "download", "stream": 1}])).stderr)
        run = self.json("krerun", "publish", "my_kernel.bundle")["run"]
        self.call("krerun", "request", run, "--wait")
        self.assertEqual(self.status(run)["level"], "verified")

    def test_an_imported_run_is_captured_and_bound(self):
        catalog, index = Catalog(), Index(self, [])
        run = catalog.add_run()["id"]
        self.call("krerun-coordinator", "import", "net", self.write("catalog.jsonl", catalog.text()))
        index.files["/api/v1/implementations/some-kernel?include=source"] = {"sourceCode": {"content": SOURCE_CODE.decode()}}
        bundle = self.json("krerun", "capture", "--run", run, "--index", index.url, "--yes")["folder"]
        self.assertTrue(self.json("krerun", "bind", run, bundle)["new"])
        self.call(*self.capture(entry="vectoradd"))
        self.refused(1, "was made from the source", "krerun", "bind", run, "my_kernel.bundle")

    def test_nvidia_code_needs_the_publishers_word_and_the_operators_leave(self):
        self.assertIn("NVIDIA's libcublas, whose licence", self.call(*self.capture(library="libcublasLt")).stderr)
        publish, size = ["krerun", "publish", "my_kernel.bundle"], self.size()
        self.refused(2, "nothing was sent: .*NVIDIA's libcublas", *publish, remedy="--with-nvidia-code")
        self.stop(self.server)
        self.serve("--refuse-nvidia-code")
        self.refused(2, "this network refuses code from NVIDIA's libraries", *publish, "--with-nvidia-code")
        self.assertEqual(self.size(), size)
        self.assertEqual(self.http("GET", f"/api/v1/blobs/sha256:{self.names('my_kernel.bundle/blobs')[0]}").status, 404)
        self.stop(self.server)
        self.serve()
        self.call(*publish, "--with-nvidia-code")


class FromAnIndex(Capturing, Case):
    ID = "01a00000-0000-7000-8000-000000000001"

    def setUp(self):
        super().setUp()
        self.served = "{}"
        case = self

        class Source(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                answers = {"/export": subprocess.run(["zstd", "-c", case.folder / "catalog.jsonl"], capture_output=True).stdout,
                           "/api/v1/implementations/some-kernel?include=source": json.dumps({"sourceCode": {"content": case.served}})}
                body = answers.get(self.path, "")
                self.send_response(302 if self.path == "/api/v1/exports/catalog.jsonl.zst" else 200 if body else 404)
                self.send_header("Location", "/export")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else body.encode())

            def log_message(self, *_):
                pass

        server = http.server.HTTPServer(("127.0.0.1", 0), Source)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.env["KRERUN_INDEX"] = f"http://127.0.0.1:{server.server_port}"
        self.digest = self.catalog()

    def catalog(self, name="gpumode-vectoradd-v2", dtype="fp16"):
        rows = []

        def add(table, key, kind, spec, **row):
            identity = {"apiVersion": "kernelindex.dev/v1alpha1", "kind": kind, "spec": spec}
            digest = f"sha256:{hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(',', ':')).encode()).hexdigest()}"
            manifest = identity | {"metadata": {"name": name}}
            rows.append({"table": table, "row": row | {key: digest, "manifest": {"run": manifest} if "id" in row else manifest}})
            return digest

        tensor = {"tensor": {"dtype": dtype}}
        operation = add("operations", "semanticDigest", "OperationSpec", {"inputs": [tensor, tensor], "outputs": [tensor]})
        workload = add("workloads", "workloadDigest", "WorkloadSuite", {
            "operationSpecDigest": operation, "cases": [{"axes": {"seed": 5, "size": 40}}, {"axes": {"seed": 6, "size": 17}}]})
        implementation = add("implementations", "implementationDigest", "ImplementationRevision", {
            "source": {"contentDigest": f"sha256:{hashlib.sha256(b'{}').hexdigest()}"}, "callable": {"language": "python", "symbol": "run"}
        }, slug="some-kernel")
        run = add("benchmark_runs", "runDigest", "BenchmarkRun", {"implementationDigest": implementation, "workloadDigest": workload},
                  id=self.ID)
        self.write("catalog.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        return run[7:]

    def test_the_source_is_fetched_and_executed_only_with_consent(self):
        capture, saved = ["krerun", "capture", "--run", self.ID], f"run-{self.digest[:12]}"
        self.refused(2, f"is in {saved}.py, and was not executed", *capture, remedy="--yes", stdin=subprocess.DEVNULL)
        for answer, code in [(b"\n", 2), (b"y\n", 0)]:
            self.assertEqual(list(self.folder.glob("*.bundle")), [])
            typed, terminal = pty.openpty()
            os.write(typed, answer)
            self.assertIn("Execute it? [y/N]", self.call(*capture, code=code, stdin=terminal).stderr)
            os.close(typed)
            os.close(terminal)
        result = self.json("krerun", "capture", "--run", self.digest[:6], "--yes")
        self.assertEqual((result["folder"], result["cases"]), (f"{saved}.bundle", [{"size": 40}, {"size": 17}]))
        self.assertEqual(result["capture"]["entry"], "run")
        self.call("krerun", "capture", self.write("mine.py", b"\xef\xbb\xbf{}"), "--run", self.ID, "--catalog", "catalog.jsonl")

    def test_what_does_not_match_the_run_is_refused(self):
        capture = ["krerun", "capture", "--run", self.ID, "--yes"]
        self.served = "{ }"
        self.refused(1, "what the index gave is not the source of run", *capture)
        self.refused(1, "mine.py is not the source of run", *capture, self.write("mine.py", "{ }"))
        self.refused(2, "there is no run ffff", "krerun", "capture", "--run", "ffff")
        self.refused(2, "goes without --case", *capture, "--case", "size=1", remedy="--help")
        self.write("catalog.jsonl", self.read("catalog.jsonl").replace('"size": 40', '"size": 41'))
        self.refused(1, "its WorkloadSuite sha256:.* hashes to", *capture)
        self.catalog(dtype="bf16")
        self.refused(2, "it takes bf16, bf16 to bf16, and vectoradd takes fp16, fp16 to fp16", *capture)
        self.catalog(name="unheard-of")
        self.refused(2, "is of unheard-of: no operation here has its OperationSpec", *capture, remedy="--operation")
        self.write("cut.zst", subprocess.run(["zstd", "-c", self.folder / "catalog.jsonl"], capture_output=True).stdout[:-9])
        self.refused(2, "cut.zst: it is damaged", *capture, "--catalog", "cut.zst")
        self.assertEqual(list(self.folder.glob("run-*")), [])


class Allocations(unittest.TestCase):
    def test_tensors_replace_their_segments(self):
        def segment(address, pool, *blocks):
            return {"address": address, "total_size": 1000, "segment_pool_id": (0, pool),
                    "blocks": [{"state": state, "size": 100, "requested_size": 90} for state in blocks]}

        history = [{"action": action, "addr": address, "size": size, "time_us": time} for time, action, address, size in [
            (1, "alloc", 2000, 900), (2, "free_requested", 2000, 900),  # an autotuner's, before the graph
            (11, "alloc", 2000, 50), (12, "free_requested", 2000, 50), (13, "alloc", 2000, 70), (14, "alloc", 2100, 10),
            (101, "alloc", 1000, 8), (115, "free_requested", 1000, 8), (116, "alloc", 1000, 16), (125, "free_requested", 1100, 90)]]
        snapshot = {"segments": [segment(1000, 0, "inactive", "active_allocated"), segment(2000, 1, "active_allocated")],
                    "device_traces": [history]}
        recorded = {"events": [{"microseconds": 110}, {"microseconds": 120}], "captureTimes": [10, 20],
                    "memory": [allocations.allocation(address, 1000, "unread") for address in (1000, 2000, 3000)]}
        held = allocations.STILL_HELD
        self.assertEqual([tuple(item.values()) for item in allocations.during_call(recorded, snapshot, snapshot, 100)], [
            (3000, 1000, "unread", 0, held), (1100, 90, "unread", 0, 2), (1000, 8, "fresh", 0, 1), (1000, 16, "fresh", 1, held),
            (2000, 70, "unread", 0, held), (2100, 10, "unread", 0, held)])
