"""The board's pages as a crawler sees them, and every answer against the OpenAPI file."""

import json
import os
import re
import shlex
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser
from statistics import geometric_mean
from urllib.parse import quote

import jsonschema
from board import HOSTILE, BoardCase
from formats import Key, b64, compact, digest, opened
from harness import PUBLIC_DATA, SOURCE

OPENAPI = json.loads((SOURCE / "coordinator/openapi.json").read_text())
BROWSER = {"Accept": "text/html"}
ELEMENTS = set("""html head meta title link body a header span b nav main p footer h1 h2 h3 form div label input select option button
    table thead tbody tr th td section dl dt dd small code ul li pre details summary blockquote img figure figcaption
    svg g rect line circle text""".split())


def closed(schema):
    """Readers must allow for new members, but the file must not lack one."""
    if not isinstance(schema, dict):
        return schema
    inner = {name: closed(value) for name, value in schema.items()}
    return inner | {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else inner


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.open, self.text, self.blocks = [], [], "", []
        self.feed(text)
        assert not self.open, self.open

    def handle_startendtag(self, name, attributes):
        self.elements.append((name, dict(attributes)))

    def handle_starttag(self, name, attributes):
        self.handle_startendtag(name, attributes)
        self.open += [name] * (name not in ["meta", "link", "input", "img"])
        self.blocks += [""] * (name == "pre")

    def handle_endtag(self, name):
        assert self.open.pop() == name, name
        self.text += " " * (name in ["td", "th", "dt", "dd"])

    def handle_data(self, text):
        self.text += text
        if self.open[-1:] == ["pre"]:
            self.blocks[-1] += text

    def values(self, *names):
        return [attributes[name] for _, attributes in self.elements for name in names if name in attributes]

    def command(self, start):
        return shlex.split(next(block for block in self.blocks if block.startswith(start)).replace("\\\n", ""))


class Board(BoardCase):
    def setUp(self):
        self.tried = set()
        super().setUp()

    def http(self, method, path, *more, **options):
        response = super().http(method, path, *more, **options)
        route = next(route for route in OPENAPI["paths"] if re.fullmatch(re.sub(r"{\w+}", ".*", route), path.split("?")[0]))
        answers = OPENAPI["paths"][route][method.lower()]["responses"]
        answer = answers[str(response.status)] if response.status < 400 else OPENAPI["components"]["responses"]["problem"]
        if response.status < 400:
            self.tried.add((route, method.lower()))
        if response.body and "schema" in (content := answer["content"][response.headers.get_content_type()]):
            schema = content["schema"] | {"components": closed(OPENAPI["components"])}
            jsonschema.Draft202012Validator(schema).validate(json.loads(response.body))
        return response

    def page(self, path, status=200, **headers):
        response = self.http("GET", path, headers=BROWSER | headers)
        self.assertEqual((response.status, response.headers.get_content_type()), (status, "text/html"), path)
        self.assertRegex(response.headers["Content-Security-Policy"], "^default-src 'none'; style-src 'self'; img-src 'self'; form-action")
        page = Page(response.body.decode())
        self.assertLessEqual({name for name, _ in page.elements}, ELEMENTS)
        self.assertEqual([name for _, attributes in page.elements for name in attributes if name.startswith(("on", "style"))], [])
        return page

    def found(self, query):
        return [run["run"] for run in self.get(f"/api/v1/directory?{query}")["runs"]]

    def press(self, run, headers=None, source="127.0.0.2"):
        return self.http("POST", f"/runs/{run}", "", headers, source=source)

    def check_every_link(self):
        waiting, seen = self.pages(), set(self.pages())
        while waiting:
            path = waiting.pop()
            if not re.match(r"/($|\?|runs/|entries/|volunteers|queue|log$)", path):
                self.assertEqual(self.http("GET", path).status, 200, path)
                continue
            page = self.page(path)
            self.assertIn("This network is a sandbox", page.text)
            self.assertEqual(page.values("rel").count("alternate"), 1)
            for link in set(page.values("href", "src")) - seen - {"#content"}:
                self.assertRegex(link, rf"^({self.url})?/\w*")
                seen.add(link)
                waiting.append(link.removeprefix(self.url))
        self.assertEqual({link for link in seen if re.fullmatch(r"/entries/\d+", link)}, {f"/entries/{i}" for i in range(self.size())})
        self.assertEqual(sum(link.startswith("/runs/") for link in seen), 64)

    def check_search(self):
        first, second = self.found(""), self.found("page=2")
        self.assertEqual((first[:4], len(first), len(set(first + second))),
                         ([self.queued, self.untried, self.wrong, self.verified], 50, 64))
        odd = self.imported[0]
        for query, runs in {"level=verified": [self.verified], "level=disputed": [self.wrong], "q=ONERROR+100%25": [self.verified],
                            "source=krerun&level=reproducible&operation=vectoradd": [self.queued, self.untried, self.wrong],
                            f"gpu={quote(HOSTILE[:70])}": [odd["runDigest"]], f"q={odd['id']}": [odd["runDigest"]],
                            f"q={self.wrong[:20]}": [self.wrong], "source=krerun&gpu=NVIDIA+B200": [], "page=3": []}.items():
            self.assertEqual(self.found(query), runs, query)
        choices = self.get("/api/v1/directory?source=krerun")["choices"]
        self.assertEqual(choices["source"], [{"name": "gpumode-kernelbot", "label": "A board", "runs": 60},
                                             {"name": "krerun", "label": "krerun", "runs": 4}])
        for text in ["A board (60)", "size=64, the last of 2 cases"]:
            self.assertIn(text, self.page("/").text)
        self.assertEqual(choices["gpu"], [{"name": "krerun stand-in GPU", "runs": 4}])
        self.assertIn("/?q=entry&gpu=NVIDIA%20B200&page=2", self.page("/?q=entry&gpu=NVIDIA+B200").values("href"))
        self.assertEqual(self.page(f"/?q={quote(HOSTILE)}&gpu={quote(HOSTILE)}").values("value").count(HOSTILE), 2)
        for query in ["page=0", "page=x", "level=best", "q=%1B", "q=%FF", f"q={'x' * 201}"]:
            self.assertIn("Bad Request", self.page(f"/?{query}", 400).text)
        self.assertIn("<b>", self.page("/entries/%3Cb%3E", 404).text)

    def check_a_run(self):
        page, full = self.page(f"/runs/{self.verified}"), self.get(f"/api/v1/runs/{self.verified}?detail=full")
        for text in [HOSTILE, f"{HOSTILE}\nA second line.", *full["reasons"], *full["missing"], "size=33", "Comparisons",
                     r"\symbol{92}input\symbol{123}x\symbol{125} 100\%"]:
            self.assertIn(text, page.text)
        self.assertEqual([page.values("class").count(kind) for kind in ["dot", "ring", "band"]], [1, 1, 1])
        self.assertEqual([len(rerun["cases"]) for rerun in full["reruns"]], [2, 2, 2])
        receipt, (stranger, ours, visitor) = full["receipt"], (rerun["entry"] for rerun in full["reruns"])
        self.assertAlmostEqual(geometric_mean(case["medianNs"] for case in receipt["cases"]), full["claim"]["latencyNs"], delta=1)
        self.assertIn(f"/entries/{receipt['entry']}", page.values("href"))
        observed = full["manifests"]["run"]["spec"]["observedAt"]
        for text in [f"Claimed in #{receipt['entry']} Error Median in #{ours} Error Median in #{stranger} Error Median in #{visitor} ",
                     f"#{visitor} ran on Another GPU", "another kind of GPU are only in the table", "Workload size=33 to 64, over 2 cases",
                     "Vouched no", f"Measured {observed[:10]}", f"year = {{{observed[:4]}}}",
                     f"author = {{{{Key {full['claim']['publisher'][:12]}}}}}",
                     f"{full['claim']['latencyNs'] / 1000:.2f} µs claimed on krerun stand-in GPU"]:
            self.assertIn(text, page.text)
        self.assertRegex(page.text, r"stand-in GPU [\d.]+ µs [-+][\d.]+% passed, consistent(?s:.*)"
                                    r"Another GPU [\d.]+ µs  passed, not comparable")
        wrong = self.page(f"/runs/{self.wrong}").text
        self.assertRegex(wrong, "(?s)Vouched yes.*GPU   wrong output.*Cases.*size=33.*size=64")
        self.assertNotRegex(wrong, "wrong_output|Claimed in")  # The receipt that it names is another bundle's.
        self.assertIn(self.verified, self.call("krerun", "digest", self.write("run.json", full["manifests"]["run"])).stdout)
        self.assertIn("verified", self.call(*page.command("krerun audit")).stdout)
        badge = ElementTree.fromstring(self.http("GET", f"/badges/{self.wrong}.svg").body)
        self.assertRegex(badge[0].text, r"^krerun: reproducible \(disputed\), .*s, in a sandbox$")
        self.assertIn("http://localhost/runs/", self.page(f"/runs/{self.wrong}", Host="a.example;reboot").text)

    def check_an_imported_run(self):
        unbound, failed = (self.page(f"/runs/{self.imported[i]['id']}").text for i in [0, -1])
        for text in [f"{HOSTILE} (CC-BY-4.0)", f"In the index {self.imported[0]['id']}", "Workload size=64, the last of 2 cases",
                     "seed=5, size=33", "author = {{A board}}", "with krerun bind,", "Request a rerun"]:
            self.assertIn(text, unbound)
        self.assertIn("year = {2025}", failed)
        self.assertNotIn("Request a rerun", failed)

    def check_other_entries(self):
        compared = self.page(f"/entries/{self.status(self.verified)['comparisons'][0]['reruns'][0]['entry']}")
        self.assertLessEqual({f"/runs/{self.verified[7:]}", f"/runs/{self.untried[7:]}"}, set(compared.values("href")))
        self.assertIn("Ratio", compared.text)
        entry = self.json("krerun-coordinator", "take-down", "net", self.note, "--reason", HOSTILE, "--yes")["entry"]
        self.assertIn(f"took its text down in #{entry}: {HOSTILE}", self.page(f"/entries/{self.note}").text)
        signer = self.status(self.verified)["notes"][0]["signer"]
        self.refused(2, "key", "krerun-coordinator", "ban", "net", signer[:12], "--reason", "spam", remedy="/entries/N")
        self.assertIn(signer, self.page(f"/entries/{self.note}").text)

    def check_an_attestation(self):
        page = self.page(f"/entries/{self.attestation}")
        for kind in ["envelopes", "proofs"]:
            response = self.http("GET", f"/api/v1/{kind}/{self.attestation}")
            self.write(response.headers.get_filename(), response.body)
        self.call(*page.command("krerun verify"))
        cases = opened(json.loads(self.read(f"entry-{self.attestation}.json")))["predicate"]["measurement"]["cases"]
        samples = sum(len(case["samplesNs"].rstrip("=")) * 3 // 16 for case in cases)
        self.assertEqual([name for name, _ in page.elements].count("circle"), samples)

    def credits(self):
        return [(card.get("owner"), card["passes"], card["failures"]) for card in self.get("/api/v1/volunteers")["cards"]]

    def check_revoked_keys(self):
        def revoke(*whom, start):
            self.call("krerun-coordinator", "revoke", "net", *whom, "--from", start, "--reason", "a test", "--yes")

        def standing():
            card = next(card for card in self.get("/api/v1/volunteers")["cards"] if card["agent"] == self.ours)
            return card["retired"], card["revoked"], card.get("revokedFrom"), card["passes"], card["failures"], card["latestEntry"]

        stranger, _, visitor = self.status(self.verified)["reruns"]
        failure, comparison = self.status(self.wrong)["reruns"][0]["entry"], standing()[-1]
        self.call("krerun-coordinator", "rotate", "net", "--old", self.ours, "--new", Key().public.hex())
        self.assertEqual(standing(), (True, False, None, 1, 1, comparison))
        self.assertIn("operator controlled retired", self.page("/volunteers").text)
        revoke("--owner", "operator", start=comparison)
        self.assertEqual(standing(), (False, True, comparison, 0, 1, failure))
        self.assertIn(f"revoked from #{comparison}", self.page("/volunteers").text)
        revoke("--key", stranger["agent"], start=0)
        for rerun in [stranger, visitor]:
            self.call("krerun-coordinator", "void", "net", rerun["entry"], "--reason", "a test", "--yes")
        self.assertEqual(self.credits(), [("operator", 0, 1)])

    def check_the_network(self):
        self.assertEqual(self.credits(), [("operator", 2, 1), (None, 1, 0), (None, 1, 0)])
        queue = self.get("/api/v1/queue")
        self.assertEqual([(row["run"], row.get("against")) for row in queue["waiting"]],
                         [(self.verified, self.untried), (self.queued, None)])
        self.assertEqual([(row["hardware"], row["waiting"], row["canMoveLevel"], row["notVouched"]) for row in queue["wanted"]],
                         [("krerun stand-in GPU", 2, 1, 2)])
        self.assertIn("an approved ownerand a vouch", self.page("/queue").text)
        self.assertIn("Found right Found wrong", self.page("/volunteers").text)
        self.assertIn(self.http("GET", "/log/checkpoint").body.decode(), self.page("/log").blocks)
        metrics = self.http("GET", "/metrics").body.decode().splitlines()
        self.assertLessEqual({f"krerun_log_entries {self.size()}", "krerun_queue_waiting 2", "krerun_log_halted 0"}, set(metrics))
        self.call("krerun", "request", self.wrong)
        self.assertIn("reproducible disputed", self.page("/queue").text)
        self.call("krerun", "cancel", self.wrong)
        self.call("krerun-coordinator", "void", "net", self.attestation, "--reason", "ECC errors", "--yes")
        self.assertEqual(self.credits(), [("operator", 1, 1), (None, 1, 0), (None, 1, 0)])
        self.check_revoked_keys()
        before = self.get("/api/v1/volunteers"), self.get("/api/v1/directory")
        self.stop(self.server)
        self.sql("DELETE FROM cards; UPDATE listed_runs SET gpu = NULL")
        self.call("krerun-coordinator", "reindex", "net")
        self.serve("--public-url", "https://reruns.example.org/")
        self.assertEqual((self.get("/api/v1/volunteers"), self.get("/api/v1/directory")), before)
        self.assertEqual(self.page("/log").command("krerun audit")[2], "https://reruns.example.org")

    def check_the_button(self):
        quotas = self.json("krerun-coordinator", "quotas", "net") | {"boardRequests": {"perKey": 2, "perAddress": 1}}
        self.call("krerun-coordinator", "quotas", "net", self.write("quotas.json", quotas))
        runs = self.more_runs(3)
        size = self.size()
        for headers in [{"Origin": "https://other.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]:
            self.assertEqual(self.press(runs[0], headers).status, 403)
        self.assertEqual(self.press(self.imported[-1]["runDigest"]).status, 403)
        self.assertEqual(self.press(runs[0][:16], {"Origin": self.url}).headers["Location"], f"/runs/{runs[0][7:]}#queue")
        presses = [(0, "127.0.0.2"), (1, "127.0.0.2"), (1, "127.0.0.3"), (2, "127.0.0.4")]
        self.assertEqual([self.press(runs[run], source=source).status for run, source in presses], [303, 429, 303, 429])
        self.assertEqual((self.size(), [self.status(run)["queue"]["requests"] for run in runs]), (size + 2, [1, 1, 0]))
        unbound = self.imported[1]["runDigest"]
        self.let_pass(86400)
        self.assertEqual(self.press(unbound).status, 303)
        position = self.status(unbound)["queue"]["position"]
        self.assertIn(f"number {position} in the queue, and waits for a bundle", self.page(f"/runs/{unbound}").text)
        self.assertEqual(self.audit()["ignored"], [])

    def check_the_other_routes(self):
        key, salt, blob = Key(), os.urandom(32), b"a blob"

        def signed(kind, name, subject, **body):
            return key.statement(kind, name, subject, self.network["network"], **body)

        for path in ["network", "operations", "hardware", "runs", "imports", f"imports/{self.imported[0]['id']}"]:
            self.get(f"/api/v1/{path}")
        self.assertEqual(self.get("/api/v1/openapi.json"), OPENAPI)
        self.get(f"/api/v1/blobs/{self.status(self.wrong)['claim']['bundle']}")
        self.http("POST", "/api/v1/agents", signed("enrolment", "network", self.network["network"], curveKey="09" * 32))
        self.http("POST", "/api/v1/statements", signed("request", "run", self.wrong, nonce="00" * 32))
        note = signed("note", "run", self.wrong, type="reproduced", text=digest(b"krerun note v1\0" + salt + b"a"))
        self.http("POST", "/api/v1/notes", {"envelope": note, "content": {"salt": salt.hex(), "text": "a"}})
        permit = b64(compact(signed("upload", "blob", digest(blob), bytes=len(blob))))
        self.http("PUT", f"/api/v1/blobs/{digest(blob)}", blob, {"Krerun-Statement": permit})
        self.assertEqual(self.tried, {(route, method) for route, methods in OPENAPI["paths"].items() for method in methods})

    def test_a_network_with_something_on_every_page(self):
        self.populate()
        for check in [self.check_every_link, self.check_search, self.check_a_run, self.check_an_imported_run, self.check_an_attestation,
                      self.check_other_entries, self.check_the_network, self.check_the_button, self.check_the_other_routes]:
            with self.subTest(check.__name__):
                check()

    def test_a_new_network(self):
        for path, text in {"/": "0 runs", "/volunteers": "no verdicts", "/queue": "0 waiting"}.items():
            self.assertIn(text, self.page(path).text)
        for url in ["reruns.example.org", "https://reruns.example.org/board", "https://"]:
            self.refused(2, "--public-url", "krerun-coordinator", "serve", "net", "--public-url", url)

    def test_the_whole_catalog_can_be_paged_through(self):
        self.need_public_data()
        total = self.json("krerun-coordinator", "import", "net", PUBLIC_DATA / "catalog.jsonl.zst")["runs"]
        first = self.get("/api/v1/directory")
        self.assertEqual([sum(choice["runs"] for choice in first["choices"][name]) for name in ["gpu", "source"]], [total] * 2)
        self.assertEqual(50 * (first["pages"] - 1) + len(self.found(f"page={first['pages']}")), total)
        for source in first["choices"]["source"]:
            self.assertIn("through KernelIndex", self.page(f"/runs/{self.found('source=' + quote(source['name']))[0]}").text)
        rows = self.get("/api/v1/directory?q=flashinfer_wrapper_8028be&operation=gemm_n34816_k5120")["runs"]
        self.assertGreater(len({row["workload"] for row in rows}), 25)
        self.assertRegex(self.page(f"/runs/{rows[0]['run']}").text,
                         f"(?s)Workload {rows[0]['workload']} .*own level for it is.*author = ..baseline")
