"""Go's sumdb/note and sumdb/tlog, which share no code with krerun, check what a coordinator writes."""

import json

from formats import Key
from harness import BUILD, SOURCE, NetworkCase

# Where Debian's golang-golang-x-mod-dev puts them.
GO = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"}


class Sumdb(NetworkCase):
    def test_it_verifies_the_checkpoint_the_tiles_and_the_proofs_and_refuses_damaged_ones(self):
        self.call("go", "build", "-o", "sumdb", SOURCE / "tests/sumdb/main.go", env=GO)
        run, key, proofs = self.publish(), Key(), []
        while self.size() < 530:
            request = key.statement("request", "run", run, self.network["network"], nonce="00" * 32)
            proofs.append(json.loads(self.http("POST", "/api/v1/statements", request).body)["proof"])
            key = Key()
        self.audit("--run", run, "--export", "run.json")
        proofs += [item["proof"] for item in json.loads(self.read("run.json"))["entries"]]
        self.call("krerun-coordinator", "export-log", "net", "log")
        command = ["./sumdb", "net/log.vkey", "log", *(self.write(f"proofs/{i}", proof) for i, proof in enumerate(proofs))]
        self.assertEqual(self.call(*command).stdout, f"530 entries, {len(proofs)} proofs\n")
        for name, at, cause in [("log/checkpoint", 9, "checkpoint: "), ("log/tile/1/000.p/2", 9, "tiles: "),
                                ("log/tile/entries/001", 9, "entry: "), ("proofs/0", 40, "proof: ")]:
            whole = (self.folder / name).read_bytes()
            self.write(name, whole[:at] + (b"B" if whole[at:at + 1] == b"A" else b"A") + whole[at + 1:])
            self.assertIn(cause, self.call(*command, code=1).stderr)
            self.write(name, whole)
