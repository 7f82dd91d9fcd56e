"""The coordinator and the agent, each against a peer that does not keep the rules."""

import json
import os
import socket
from pathlib import Path

import zmq
from formats import Key, b64, compact, digest, opened, secret_in, statement_id
from peers import DEVICE, PeerCase, message


class AgainstTheCoordinator(PeerCase):
    def test_a_key_that_is_not_enrolled_is_turned_away(self):
        peer, watcher = self.connect()
        peer.send(message("idle", device=DEVICE))
        self.require_cut(watcher)
        self.assertFalse(peer.poll(0))

    def test_a_malformed_message_closes_the_connection(self):
        for frames in [[b"not JSON"], [message("idle")], [message("idle", device=DEVICE), b""], [b" " * 80000]]:
            peer, watcher = self.connect(Key())
            peer.send_multipart(frames)
            self.require_cut(watcher)

    def test_an_unfinished_message_is_cut_and_whole_ones_flow(self):
        def peak_kilobytes():
            return int(Path(f"/proc/{self.server.pid}/status").read_text().split("VmHWM:")[1].split()[0])

        honest, _ = self.connect(Key())
        before = peak_kilobytes()
        flooder, watcher = self.connect(Key())
        flooder.send_multipart([bytes(60000)] * 2000)
        self.require_cut(watcher)
        self.assertLess(peak_kilobytes() - before, 30000)  # of the 120 MB that it had to send
        for _ in range(20):  # six times the budget, one message at a time
            honest.send(message("from-the-future", padding="x" * 60000))
            honest.send(message("idle", device=DEVICE))
            self.assertIn("community key", self.receive(honest, "standing")["text"])

    def test_an_attestation_is_taken_only_from_its_leases_agent(self):
        run = self.publish()
        self.call("krerun", "request", run)
        holder, thief = Key(), Key()
        peer, _ = self.connect(holder)
        peer.send(message("idle", device=DEVICE))
        envelope = self.receive(peer, "lease")["envelope"]
        lease = opened(envelope)["predicate"]
        receipt = opened(json.loads(next((self.folder / "state/checks").iterdir()).read_text()))
        body = {"lease": statement_id(envelope), "bundle": lease["bundle"], "nonce": lease["nonce"], "salt": "00" * 32,
                "measurement": receipt["predicate"]["measurement"]}
        for key, cause in [(thief, "only the lease's agent"), (holder, "seed does not follow")]:
            peer.send(message("attest", envelope=self.statement(key, "attestation", "run", run, **body)))
            self.assertIn(cause, self.receive(peer, "refused")["text"])
        other, _ = self.connect(thief)
        other.send(message("release", lease=statement_id(envelope)))
        other.send(message("busy", device=DEVICE, lease=statement_id(envelope), text="nothing"))
        self.receive(other, "standing")
        self.assertEqual([rerun["state"] for rerun in self.status(run)["reruns"]], ["open"])

    def test_bad_requests_get_problem_details_and_log_nothing(self):
        run, key = self.publish(), Key()
        request = self.statement(key, "request", "run", run, nonce="00" * 32)
        approval = self.statement(key, "approval", "network", self.network["network"], owner="me", tier="controlled",
                                  runnerKeys=[key.public.hex()], publisherKeys=[])
        size = self.size()
        for status, method, path, body in [
            (400, "POST", "/api/v1/statements", b"\xff"),
            (400, "POST", "/api/v1/statements", b"[" * 50000),
            (400, "POST", "/api/v1/statements", self.statement(key, "request", "run", run, nonce="00" * 32, smuggled=1)),
            (422, "POST", "/api/v1/statements", request | {"payload": b64(b"{}")}),
            (422, "POST", "/api/v1/statements", Key().envelope(opened(request))),
            (403, "POST", "/api/v1/statements", approval),
            (403, "POST", "/api/v1/statements", key.statement("request", "run", run, digest(b"elsewhere"), nonce="00" * 32)),
            (404, "POST", "/api/v1/statements", self.statement(key, "request", "run", digest(b""), nonce="00" * 32)),
            (413, "POST", "/api/v1/agents", b" " * 5000),
            (413, "POST", "/api/v1/agents", iter([b" " * 5000])),
            (400, "POST", "/api/v1/agents", request),
            (400, "PUT", f"/api/v1/blobs/{digest(b'x')}", b""),
            (405, "DELETE", f"/api/v1/runs/{run}", None),
            (400, "GET", "/api/v1/runs/%1b[2J", None),
            (404, "GET", "/api/v1/runs/" + "0" * 64, None),
            (404, "GET", f"/api/v1/entries/{size}", None),
            (404, "GET", "/log/../operator.key", None),
            (404, "GET", "/log/tile/0/000", None),
            (404, "GET", "/log/tile/7/x999/x999/x999/x999/x999/999", None),
        ]:
            with self.subTest(path=path, status=status):
                response = self.http(method, path, body)
                problem = json.loads(response.body)
                self.assertEqual((response.status, problem["status"]), (status, status), problem)
                self.assertEqual(response.getheader("Content-Type"), "application/problem+json")
                self.assertTrue(problem["remedy"] and problem["detail"].isprintable())
        self.assertEqual(self.size(), size)

    def test_an_upload_is_kept_only_whole_and_served_only_once_admitted(self):
        blob = os.urandom(700000)
        path = f"/api/v1/blobs/{digest(blob)}"
        permit = {"Krerun-Statement": b64(compact(self.statement(Key(), "upload", "blob", digest(blob), bytes=len(blob))))}
        files = self.names("net")
        with socket.create_connection(("127.0.0.1", self.http_port)) as cut_short:
            head = f"PUT {path} HTTP/1.1\r\nHost: x\r\nKrerun-Statement: {permit['Krerun-Statement']}\r\n"
            cut_short.sendall(f"{head}Content-Length: {len(blob)}\r\n\r\n".encode() + blob[:1000])
        self.assertIn(b"is damaged", self.http("PUT", path, blob[::-1], permit).body)
        self.assertEqual(self.http("PUT", path, blob, permit).status, 200)
        self.assertEqual((self.http("GET", path).status, self.names("net")), (404, files))

        self.write(f"{self.source('large')}/table", blob)
        self.write("large/plan.json", json.loads(self.read("large/plan.json")) | {"constants": [{"name": "table", "file": "table"}]})
        run = self.publish_unchecked(self.json("krerun", "pack", "large")["folder"])
        self.assertEqual(self.http("GET", path).body, blob)
        self.join("ours", "operator")
        self.assertEqual(self.rerun(run, "ours")["level"], "verified")

        forever = "public, max-age=31536000, immutable"
        for cached, caching in {path: forever, "/log/tile/0/000.p/5": forever, "/log/tile/entries/000.p/5": forever,
                                "/log/checkpoint": "no-store", "/log/tile/0/000": "no-store",
                                f"/api/v1/blobs/{digest(b'absent')}": "no-store"}.items():
            self.assertEqual(self.http("GET", cached).headers["Cache-Control"], caching, cached)

    def test_a_claim_without_its_bundle_leaves_nothing(self):
        self.call("krerun-agent", "check", self.bundle())
        manifests = self.json("krerun", "publish", "vectoradd.bundle", "--dry-run")
        run = self.json("krerun", "digest", self.write("run.json", manifests["run"]))["manifests"][0]["digest"]
        size = self.size()
        claim = self.statement(Key(self.folder / "state/publisher.key"), "claim", "run", run, **manifests)
        self.assertIn(b"no manifest of bundle", self.http("POST", "/api/v1/statements", claim).body)
        self.assertEqual((self.size(), self.get("/api/v1/runs")["runs"]), (size, []))


class AgainstTheAgent(PeerCase):
    def stand_for_the_coordinator(self):
        """The peer has the coordinator's CURVE key, as a thief of that one key would."""
        router = self.socket(zmq.ROUTER)
        router.curve_server, router.curve_secretkey = True, secret_in(self.folder / "net/curve.key")
        port = router.bind_to_random_port("tcp://127.0.0.1")
        self.stop(self.server)
        self.serve("--advertise", f"127.0.0.1:{port}")
        return router

    def test_an_agent_keeps_its_own_limits_and_stops_when_its_results_are_refused(self):
        self.write(f"{self.source('large')}/table", bytes(2 << 20))
        self.write("large/plan.json", json.loads(self.read("large/plan.json")) | {"constants": [{"name": "table", "file": "table"}]})
        run = self.publish_unchecked(self.json("krerun", "pack", "large")["folder"])
        terms = {"agent": self.join("ours"), "bundle": self.status(run)["claim"]["bundle"], "nonce": "11" * 32, "deadline": 2 ** 40}
        lease = self.statement(Key(self.folder / "net/coordinator.key"), "lease", "run", run, **terms)
        router = self.stand_for_the_coordinator()

        def lease_to(*options):
            agent = self.agent("ours", *options)
            routing_id, _ = router.recv_multipart()
            router.send_multipart([routing_id, message("lease", envelope=lease)])
            while (said := json.loads(router.recv_multipart()[1]))["type"] in ["idle", "busy"]:
                pass
            return agent, routing_id, said

        for option, value in [("--accept", "vouched"), ("--max-download", 1), ("--max-gpu-memory", 7)]:
            agent, _, said = lease_to(option, value)
            self.stop(agent)
            self.assertEqual(said["type"], "release")
            self.assertRegex(self.read("ours.log"), f"handing the lease back: .*{option}")
        agent, routing_id, said = lease_to("--max-failures", 1)
        router.send_multipart([routing_id, message("refused", statement=statement_id(said["envelope"]), text="too new")])
        self.finish(agent, 3)
        self.assertIn("refused 1 result in a row; the last: too new", self.read("ours.log"))

    def test_only_a_true_lease_is_run_and_only_a_true_receipt_believed(self):
        run = self.publish()
        agent_key = self.join("ours")
        router = self.stand_for_the_coordinator()
        self.agent("ours")
        routing_id, _ = router.recv_multipart()

        coordinator = Key(self.folder / "net/coordinator.key")
        terms = {"agent": agent_key, "bundle": self.status(run)["claim"]["bundle"], "nonce": "11" * 32, "deadline": 2 ** 40}
        true_lease = self.statement(coordinator, "lease", "run", run, **terms)
        for envelope in [
            self.statement(Key(), "lease", "run", run, **terms),
            coordinator.statement("lease", "run", run, digest(b"elsewhere"), **terms),
            self.statement(coordinator, "lease", "run", run, **terms | {"agent": Key().public.hex()}),
            true_lease | {"payload": b64(compact(opened(true_lease)).replace(b"11", b"22"))},
            true_lease,
        ]:
            router.send_multipart([routing_id, message("lease", envelope=envelope)])
        while (said := json.loads(router.recv_multipart()[1]))["type"] != "attest":
            self.assertIn(said["type"], ["idle", "busy"])
        self.assertEqual(opened(said["envelope"])["predicate"]["lease"], statement_id(true_lease))
        self.assertEqual(self.read("ours.log").count("ignoring a lease"), 4)

        another_entrys_proof = self.get("/api/v1/entries/1")["proof"]
        router.send_multipart([routing_id, message("receipt", statement=statement_id(said["envelope"]), proof=another_entrys_proof)])
        self.until(lambda: "its receipt is not valid" in self.read("ours.log"))
        self.assertEqual((len(self.names("ours/outbox")), self.names("ours/receipts")), (1, []))
