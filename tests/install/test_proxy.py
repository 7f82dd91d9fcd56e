"""ops/nginx in front of a coordinator."""

import http.client
import json
import os
import ssl

from formats import Key, b64, compact, digest
from harness import PATIENCE
from prepared import RerunCase
from proxy import start_proxy

MOST = 64 << 20


class Proxy(RerunCase):
    def setUp(self):
        super().setUp()
        self.plain_port, self.secure_port = start_proxy(self)

    def https(self, method, path, body=None, headers=None, source="127.0.0.2"):
        connection = http.client.HTTPSConnection("localhost", self.secure_port, timeout=PATIENCE, source_address=(source, 0),
                                                 context=ssl.create_default_context(cafile=self.folder / "tls.crt"))
        self.addCleanup(connection.close)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response

    def test_a_run_is_published_rerun_and_audited_through_it(self):
        url = f"https://localhost:{self.secure_port}"
        self.env |= {"KRERUN_SERVER": url, "SSL_CERT_FILE": "tls.crt"}
        key = self.json("krerun-agent", "join", url, "--log-key", "net/log.vkey", "--state", "runner")["agent"]
        self.require_rerun(key, lambda: self.call("krerun-agent", "run", "--state", "runner", "--jobs", 1))
        self.call("krerun", "audit", url, "--log-key", "net/log.vkey", "--deep")

    def test_the_largest_blob_passes_and_a_larger_body_does_not(self):
        blob = os.urandom(MOST)
        permit = {"Krerun-Statement": b64(compact(self.statement(Key(), "upload", "blob", digest(blob), bytes=MOST)))}
        answer = self.https("PUT", f"/api/v1/blobs/{digest(blob)}", blob, permit)
        self.assertEqual(json.loads(answer.body), {"blob": digest(blob), "bytes": MOST})
        self.assertEqual(self.https("PUT", f"/api/v1/blobs/{digest(blob)}", None, permit | {"Content-Length": MOST + 1}).status, 413)

    def test_each_client_has_its_own_quota_whatever_it_calls_itself(self):
        quotas = json.loads(self.call("krerun-coordinator", "quotas", "net").stdout) | {"enrolments": {"perKey": 9, "perAddress": 1}}
        self.call("krerun-coordinator", "quotas", "net", self.write("quotas.json", quotas))
        statuses = [self.https("POST", "/api/v1/agents", compact(self.enrolment(Key(), os.urandom(32))), headers, source).status
                    for source, headers in [("127.0.0.2", {}), ("127.0.0.2", {"X-Forwarded-For": "127.0.0.9"}), ("127.0.0.3", {})]]
        self.assertEqual(statuses, [200, 429, 200])

    def test_metrics_never_reach_the_coordinator(self):
        self.stop(self.server)  # So that whatever is passed on gets 502.
        self.assertEqual(self.https("GET", "/healthz").status, 502)
        for path in ["/metrics", "/metrics?a=b", "/metrics/", "//metrics", "/%6detrics", "/api/../metrics"]:
            self.assertEqual(self.https("GET", path).status, 404, path)

    def test_plain_http_is_sent_to_https_which_adds_no_policy_for_content(self):
        direct, proxied = self.http("GET", "/"), self.https("GET", "/")
        self.assertIn("default-src", direct.getheader("Content-Security-Policy"))
        self.assertEqual(proxied.getheader("Content-Security-Policy"), direct.getheader("Content-Security-Policy"))
        self.assertIn("max-age", proxied.getheader("Strict-Transport-Security"))
        self.assertIn(b"krerun audit https://localhost ", self.https("GET", "/log").body)
        self.http_port = self.plain_port
        self.assertEqual(self.http("GET", "/a?b").getheader("Location"), "https://reruns.example.org/a?b")
