"""krerun audit: the recorded log, damaged logs, and logs that a dishonest operator signed."""

import base64
import functools
import http.server
import json
import re
import shutil
import struct
import threading

from formats import Key, compact, kind_of, log_files, opened, read_entries, sha256
from harness import SOURCE, Case, NetworkCase

RECORDED = SOURCE / "tests/data/h100-log"
RECORDED_KEY = ["--log-key", SOURCE / "tests/data/h100-log.vkey"]


def measurements(folder):
    statements = [opened(json.loads(entry))["predicate"] for entry in read_entries(folder)]
    return [statement for statement in statements if "measurement" in statement]


class RecordedOnAnH100(Case):
    def test_it_audits_to_the_levels_that_the_demo_reached(self):
        report = self.json("krerun", "audit", RECORDED, *RECORDED_KEY, "--deep")
        self.assertEqual([(run["level"], run["disputed"]) for run in report["runs"]], [("verified", False), ("reproducible", True)])
        self.assertEqual((report["sandbox"], report["ignored"], report["wrongValues"]), (False, [], []))
        self.assertEqual((report["levelsCompared"], report["valuesRecomputed"]), (2, 80))
        reruns = self.json("krerun", "audit", RECORDED, *RECORDED_KEY, "--run", report["runs"][0]["run"])["run"]["reruns"]
        self.assertEqual([(rerun["tier"], rerun["counts"]) for rerun in reruns],
                         [("community", False), ("controlled", True), ("approved", True)])
        self.assertEqual({rerun["device"]["hardware"]["product"] for rerun in reruns}, {"NVIDIA H100 80GB HBM3"})

    def test_its_seeds_and_medians_are_as_the_manual_says(self):
        attestations = [statement for statement in measurements(RECORDED) if "salt" in statement]
        self.assertEqual(len(attestations), 4)
        for attestation in attestations:
            seed = sha256(b"krerun seed v1\0" + bytes.fromhex(attestation["nonce"] + attestation["salt"]))
            self.assertEqual(attestation["measurement"]["seed"], seed.hex())
            for case in attestation["measurement"]["cases"]:
                samples = sorted(value for value, in struct.iter_unpack("<I", base64.b64decode(case["samplesNs"])))
                self.assertEqual(case["medianNs"], (samples[len(samples) // 2] + samples[(len(samples) - 1) // 2]) // 2)

    def test_openssl_verifies_an_envelope_by_the_manuals_recipe(self):
        recipe = re.findall(r"```sh\n(jq .*?)```", (SOURCE / "docs/auditing.md").read_text(), re.S)[0]
        entry = next(entry for entry in read_entries(RECORDED) if kind_of(entry) == "attestation")
        self.write("envelope.json", entry)
        self.assertIn("Verified Successfully", self.call("bash", "-ec", recipe).stdout)
        self.write("envelope.json", entry.replace(b'"payload":"eyJf', b'"payload":"eyJg'))
        self.call("bash", "-ec", recipe, code=1)
        self.refused(1, "does not verify", "krerun", "verify", "envelope.json")

    def test_damage_to_any_file_fails_it(self):
        shutil.copytree(RECORDED, self.folder / "log")
        paths = [path for path in (self.folder / "log").rglob("*") if path.is_file() and path.name != "levels.json"]
        self.assertEqual(len(paths), 5)
        for path in paths:
            whole = path.read_bytes()
            places = [*range(0, len(whole), len(whole) // 20), len(whole) - 1]
            flipped = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1:] for at in places]
            for damaged in flipped + [whole[:-1], whole + b"\n", b""]:
                path.write_bytes(damaged)
                self.assertFalse(self.json("krerun", "audit", "log", *RECORDED_KEY, code=1)["passed"])
            if path.name != "checkpoint":
                path.unlink()
                self.refused(1, "is missing", "krerun", "audit", "log", *RECORDED_KEY)
            path.write_bytes(whole)
        self.call("krerun", "audit", "log", *RECORDED_KEY)

    def test_a_wrong_key_or_place(self):
        other = self.json("krerun-coordinator", "init", "other", "--name", "demo.krerun.invalid")["logKey"]
        self.refused(1, "not signed by the key", "krerun", "audit", RECORDED, "--log-key", other)
        self.refused(2, "not an Ed25519 log key", "krerun", "audit", RECORDED, "--log-key", other[:-4])
        self.refused(2, "is not a log", "krerun", "audit", "other", *RECORDED_KEY)
        self.refused(2, "there is no run 0000", "krerun", "audit", RECORDED, *RECORDED_KEY, "--run", "0000")

    def test_from_a_plain_web_server(self):
        class Quiet(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                pass

        with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=RECORDED.parent)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}"
            self.assertEqual(self.json("krerun", "audit", f"{url}/h100-log/", *RECORDED_KEY)["levelsCompared"], 2)
            self.refused(3, "HTTP status 404", "krerun-agent", "join", url, remedy="coordinator")
            server.shutdown()


class SignedByTheOperator(NetworkCase):
    def setUp(self):
        super().setUp()
        self.run_id = self.publish()
        self.join("ours", "operator")
        self.rerun(self.run_id, "ours")
        self.call("krerun-coordinator", "export-log", "net", "log")
        self.entries = read_entries(self.folder / "log")
        self.audit_folder = ["krerun", "audit", "log", "--log-key", "net/log.vkey"]

    def rewrite(self, entries):
        """Makes the export a sound log of these entries, with no served levels."""
        shutil.rmtree(self.folder / "log/tile")
        (self.folder / "log/levels.json").unlink(missing_ok=True)
        for name, data in log_files(entries, "test", Key(self.folder / "net/log.key")).items():
            self.write(f"log/{name}", data)

    def with_last_case_changed(self, **members):
        statement = opened(json.loads(self.entries[-1]))
        statement["predicate"]["measurement"]["cases"][-1] |= members
        return self.entries[:-1] + [compact(Key(self.folder / "ours/agent.key").envelope(statement))]

    def test_a_level_that_the_log_does_not_support(self):
        served = self.read("log/levels.json")
        for text, problem in [(served.replace('"verified"', '"replicated"'), "as replicated, and the log makes it verified"),
                              (served.replace("false", "true"), "as verified .disputed."),
                              (json.dumps(json.loads(served) | {"runs": []}), "as absent")]:
            self.write("log/levels.json", text)
            self.assertRegex(self.refused(1, "levels that its log does not support", *self.audit_folder).stdout, problem)
        # Levels that were true once.
        self.call("krerun-coordinator", "revoke", "net", "--owner", "operator", "--from", 0, "--reason", "a test", "--yes")
        self.call("krerun-coordinator", "export-log", "net", "log")
        self.write("log/levels.json", served)
        self.refused(1, "the levels shown rest on", *self.audit_folder, remedy="stale")
        self.write("log/levels.json", served + " " * (16 << 20))
        self.assertIn("too large to compare", self.call(*self.audit_folder).stderr)

    def test_a_bad_statement_is_reported_and_not_counted(self):
        lease = len(self.entries) - 2
        for entries, problem in [
            (self.with_last_case_changed(medianNs=1), "do not follow from the samples"),
            (self.entries[:lease] + self.entries[lease + 1:], "there is no lease"),
            (self.entries[:-1] + [b"\0junk"], "NUL"),
            (self.entries[:-1] + [b""], "not valid JSON"),
        ]:
            self.rewrite(entries)
            report = self.json(*self.audit_folder)
            self.assertEqual([fault["entry"] for fault in report["ignored"]], [len(entries) - 1])
            self.assertIn(problem, report["ignored"][0]["problem"])
            self.assertEqual(report["runs"][0]["level"], "reproducible")
        self.rewrite(self.entries[1:])
        self.refused(1, "entry 0 does not found a network", *self.audit_folder)

    def test_deep_names_the_signer_of_a_wrong_value(self):
        self.rewrite(self.with_last_case_changed(witnesses=["7bff"] * 4))
        self.assertEqual(self.json(*self.audit_folder)["wrongValues"], [])
        wrong, = self.json(*self.audit_folder, "--deep")["wrongValues"]
        self.assertEqual((wrong["entry"], wrong["signer"]), (len(self.entries) - 1, Key(self.folder / "ours/agent.key").public.hex()))

    def test_a_receipt_exposes_a_fork_and_a_truncation(self):
        since = [*self.audit_folder, "--since", next((self.folder / "ours/receipts").glob("*.tlog-proof"))]
        self.rewrite(self.entries + [b"more"] * 300)
        self.assertEqual(self.json(*since)["extendsTreeSize"], len(self.entries))
        self.rewrite(self.entries[:-1] + [b"other"] * 300)
        self.refused(1, "the log forked", *since)
        self.rewrite(self.entries[:-1])
        self.refused(1, "the earlier checkpoint has", *since, remedy="truncated")

    def test_a_log_of_several_tiles_is_byte_for_byte_what_the_specification_gives(self):
        operator, network = Key(self.folder / "net/operator.key"), self.network["network"]
        for target in [255, 256, 257, 530]:
            for _ in range(target - self.size()):
                approval = operator.statement("approval", "network", network, network, owner="many", tier="approved",
                                              runnerKeys=[Key().public.hex()], publisherKeys=[])
                self.assertEqual(self.http("POST", "/api/v1/statements", approval).status, 201)
            earlier = self.write("earlier", self.read("log/checkpoint"))
            self.call("krerun-coordinator", "export-log", "net", "log")
            for name, data in log_files(read_entries(self.folder / "log"), "test", Key(self.folder / "net/log.key")).items():
                self.assertEqual((self.folder / "log" / name).read_bytes(), data, name)
            self.assertEqual(self.audit("--since", earlier, "--run", self.run_id)["treeSize"], target)
        for name, cause in [("tile/0/001", "tile/0/001 is not the tile"), ("tile/1/000.p/2", "do not hash to the root"),
                            ("tile/entries/001", "entry 256 in tile/entries/001")]:
            whole = (self.folder / "log" / name).read_bytes()
            self.write(f"log/{name}", whole[:9] + bytes([whole[9] ^ 1]) + whole[10:])
            self.refused(1, cause, *self.audit_folder)
            self.write(f"log/{name}", whole)
        self.refused(2, "holds something else", "krerun-coordinator", "export-log", "net", "ours")
