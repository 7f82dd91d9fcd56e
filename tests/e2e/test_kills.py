"""SIGKILL at seeded moments, while agents work through a queue."""

import base64
import json
import random
import time

from formats import kind_of, merkle_root, opened, read_entries, sha256, statement_id
from harness import NetworkCase, TwoCoordinators
from postgres import shared_postgres

KILLS, SEED = 200, 1
AGENTS = {"ours": "operator", "theirs": "lab", "stranger": None}


class Kills:
    def add_run(self):
        self.runs += self.more_runs(1)
        self.call("krerun", "request", self.runs[-1])

    def start_agent(self, name):
        return self.agent(name, gpu=list(AGENTS).index(name))

    def is_done(self, run):
        status = self.status(run)
        return status["level"] == "replicated" and all(rerun["state"] != "open" for rerun in status["reruns"])

    def strike(self, victim, agents):
        process = agents.get(victim) or getattr(self, victim)
        self.assertIsNone(process.poll(), self.read(f"{victim}.log"))
        self.kill(process)
        if victim in agents:
            agents[victim] = self.start_agent(victim)
        else:
            (self.serve if victim == "server" else self.serve_other)()

    def test_no_acknowledged_attestation_is_lost_or_counted_twice(self):
        self.call("krerun-agent", "check", self.bundle())
        self.runs = []
        for name, owner in AGENTS.items():
            self.join(name, owner)
        agents, chance = {name: self.start_agent(name) for name in AGENTS}, random.Random(SEED)
        for number in range(KILLS):
            # Enough that there is always work, and few enough that it ends soon after the last kill.
            # A kill may leave a partial file, whose name begins with a dot.
            if len(self.runs) < 3 + len(list(self.folder.glob("theirs/receipts/[!.]*"))) and (number < 3 or number % 4 == 0):
                self.add_run()
            time.sleep(chance.uniform(0, 0.25))
            self.strike(chance.choice([*AGENTS, *self.servers]), agents)
            self.after_kill(number)
        self.until(lambda: all(map(self.is_done, self.runs)) and not any(self.waiting(name) for name in AGENTS))
        for agent in agents.values():
            self.stop(agent)

        self.call("krerun-coordinator", "export-log", "net", "log")
        entries = read_entries(self.folder / "log")
        attestations = [json.loads(entry) for entry in entries if kind_of(entry) == "attestation"]
        leases = [opened(envelope)["predicate"]["lease"] for envelope in attestations]
        self.assertEqual(len(leases), len(set(leases)))
        acknowledged = [path for name in AGENTS for path in (self.folder / name / "receipts").glob("*.json")]
        self.assertGreaterEqual(len(acknowledged), 2 * len(self.runs))
        self.assertEqual({statement_id(json.loads(path.read_text())) for path in acknowledged}, set(map(statement_id, attestations)))
        self.assertEqual([self.names(f"{name}/refused") for name in AGENTS], [[]] * len(AGENTS))
        # Each receipt's checkpoint must be one that the final log extends.
        for path in acknowledged:
            _, size, root = path.with_suffix(".tlog-proof").read_text().split("\n\n")[1].splitlines()[:3]
            self.assertEqual(base64.b64decode(root), merkle_root([sha256(b"\0" + entry) for entry in entries[:int(size)]]))
        report = self.audit()
        self.assertEqual((report["passed"], report["ignored"]), (True, []))

    def waiting(self, name):
        return list((self.folder / name / "outbox").glob("*.json"))


class OneCoordinator(Kills, NetworkCase):
    servers = ["server"]

    def after_kill(self, number):
        pass


class TwoCoordinatorsAndTheirDatabase(Kills, TwoCoordinators):
    servers = ["server", "other"]

    def join(self, name, owner=None):
        super().join(name, owner)
        first, second = [self.url, self.other_url][::1 if name == "ours" else -1]
        self.call("krerun-agent", "join", first, "--also", second, "--state", name)

    def after_kill(self, number):
        if number % 40 == 20:
            shared_postgres().crash()
            shared_postgres().start()
            self.until(lambda: self.http("GET", "/healthz").status == 200)
