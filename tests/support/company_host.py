"""One https host, under a CA of its own, in front of a fake forge, the fake model and git."""

import base64
import http.client
import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import trustme


class CompanyHost(ThreadingHTTPServer):
    """git is served at /o/r, to those who log in with the token."""

    def __init__(self, forge, api, token, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.forge, self.api, self.token = forge, api, token
        self.url, self.ca_file = f"https://127.0.0.1:{self.server_port}", folder / "company.pem"
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        status, kind, body = self.git(sent) if self.path.startswith("/o/r") else self.forward(sent)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("WWW-Authenticate", "Basic")
        self.end_headers()
        self.wfile.write(body)

    def forward(self, sent):
        server = self.server.api if self.path.startswith("/v1/") else self.server.forge
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        connection.request(self.command, self.path, sent, dict(self.headers))
        reply = connection.getresponse()
        answer = reply.status, reply.getheader("Content-Type"), reply.read()
        connection.close()
        return answer

    def git(self, sent):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if not login.decode().endswith(f":{self.server.token}"):
            return 401, "text/plain", b""
        url = urlsplit(self.path)
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.forge.repo),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path.removeprefix("/o/r").removeprefix(".git"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        command = ["git", "http-backend"]
        done = subprocess.run(command, input=sent, env=os.environ | variables, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        return 200, head.decode().partition("Content-Type: ")[2], body

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass
