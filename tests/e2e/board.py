"""A network with something on every page, and with markup wherever a stranger can write."""

from harness import NetworkCase
from kernelindex import Catalog

HOSTILE = "<script>alert(1)</script>\"'><img src=x onerror=alert(1)> \\input{x} 100%"


class BoardCase(NetworkCase):
    def populate(self):
        self.call("krerun-agent", "check", self.bundle())
        self.verified = self.json("krerun", "publish", "vectoradd.bundle", "--title", HOSTILE)["run"]
        self.wrong = self.publish_unchecked(self.bundle("wrong", block=[1, 1, 1], grid=[1, 1, 1]))
        self.untried, self.queued = self.more_runs(2)
        self.join("stranger")
        self.join("visitor")
        self.ours = self.join("ours", "operator")
        self.rerun(self.verified, "stranger", gpu=1)
        self.rerun(self.verified, "ours")
        self.finish(self.agent("visitor", "--jobs", 1, gpu=2, name="Another GPU", slow=50))
        self.call("krerun", "cancel", self.verified)
        self.rerun(self.wrong, "ours")
        self.call("krerun", "request", self.verified, "--against", self.untried)
        self.finish(self.agent("ours", "--jobs", 1))
        self.call("krerun", "request", self.queued)
        self.call("krerun", "vouch", "wrong.bundle", "--key", "net/operator.key")
        self.note = self.json("krerun", "note", self.verified, f"{HOSTILE}\nA second line.")["entry"]

        catalog = Catalog()
        catalog.rows[0]["row"]["policy"] |= {"attribution": HOSTILE, "url": "javascript:alert(1)"}
        self.imported = [catalog.add_run(product="NVIDIA B200" if i else HOSTILE[:70]) for i in range(59)]
        self.imported.append(catalog.add_run(product="NVIDIA B200", status="failed", observedAt="2025-03-14T23:56:12.645Z"))
        self.call("krerun-coordinator", "import", "net", self.write("catalog.jsonl", catalog.text()))
        self.attestation = self.status(self.verified)["reruns"][1]["entry"]

    def pages(self):
        runs = [self.verified, self.wrong, self.untried, self.queued, self.imported[0]["runDigest"]]
        return ["/", "/?page=2", "/volunteers", "/queue", "/log", f"/entries/{self.attestation}", "/entries/0",
                *(f"/runs/{run.removeprefix('sha256:')}" for run in runs)]
