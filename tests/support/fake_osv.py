"""OSV's batch query and its records, on loopback. It refuses what OSV's documentation does."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def advisory(id, ecosystem, name, version, fixed=None, rating="HIGH", **fields):
    """A record that covers one version."""
    events = [{"introduced": "0"}, *([{"fixed": fixed}] if fixed else [])]
    affected = {
        "package": {"ecosystem": ecosystem, "name": name},
        "versions": [version],
        "ranges": [{"type": "ECOSYSTEM", "events": events}],
    }
    return {
        "id": id,
        "summary": f"A flaw in {name}",
        "affected": [affected],
        "database_specific": {"severity": rating} if rating else {},
        **fields,
    }


class FakeOsv:
    """`asked` lists every (ecosystem, name, version) that was sent."""

    def __init__(self, *records, page_size=1000):
        self.records, self.page_size = list(records), page_size
        self.asked, self.requests = [], 0
        self.on_request = lambda: None  # may block, to stall the answer
        self.broken = None  # a status and a body to answer everything with
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.osv = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.environment = {"DIFFCREW_OSV_URL": self.url}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        self.requests += 1
        self.on_request()
        if self.broken:
            return self.broken
        if path == "/v1/querybatch":
            queries = json.loads(body)["queries"]
            if len(queries) > 1000:
                return 400, {"code": 3, "message": "too many queries"}
            return 200, {"results": [self._result(query) for query in queries]}
        found = [record for record in self.records if path == f"/v1/vulns/{record['id']}"]
        return (200, found[0]) if found else (404, {"code": 5, "message": "Bug not found."})

    def _result(self, query):
        package, version = query["package"], query["version"]
        self.asked.append((package["ecosystem"], package["name"], version))
        found = [
            {"id": record["id"], "modified": "2026-01-01T00:00:00Z"}
            for record in self.records
            if any(a["package"] == package and version in a["versions"] for a in record["affected"])
        ]
        start = int(query.get("page_token", 0))
        end = start + self.page_size
        more = {"next_page_token": str(end)} if found[end:] else {}
        return {"vulns": found[start:end], **more} if found else {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.osv.answer(self.path, body)
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        with suppress(ConnectionError):  # the client gave up
            self.end_headers()
            self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
