"""Real servers on loopback, for the tests of cloning and downloading."""

import base64
import contextlib
import getpass
import gzip
import hashlib
import http.server
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time

import pytest

PASSWORD = "s3cret-word"


class Handler(http.server.BaseHTTPRequestHandler):
    """The path begins with the behaviour: see `do_GET`. Any other word is plain."""

    def do_GET(self):
        _, mode, rest = self.path.split("/", 2)
        name, _, query = rest.partition("?")
        self.server.requests.append(self.path)
        self.server.credentials.append(self.headers.get("Authorization"))
        token = "Basic " + base64.b64encode(f"tester:{PASSWORD}".encode()).decode()

        if mode == "private" and self.headers.get("Authorization") != token:
            self.answer(401, {"WWW-Authenticate": 'Basic realm="tests"'})
        elif mode == "moved":
            self.answer(302, {"Location": f"/plain/{rest}"})
        elif mode == "elsewhere":
            self.answer(302, {"Location": f"http://{self.server.other}/private/{rest}"})
        elif mode == "cookie" and not self.headers.get("Cookie"):
            self.answer(302, {"Location": self.path, "Set-Cookie": "seen=1"})
        elif mode == "page":
            self.answer(200, {"Content-Type": "text/html"}, b"\n<!DOCTYPE html><p>Log in")
        elif mode == "gzip":
            body = gzip.compress((self.server.folder / name).read_bytes())
            self.answer(200, {"Content-Encoding": "gzip"}, body)
        elif mode == "stall":
            self.server.closing.wait(60)
        elif mode == "flaky" and len(self.server.requests) == 1:
            self.answer(503, {})
        elif ".git/" in name:
            self.serve_git(name, query, cut=mode == "cut" and self.command == "POST")
        elif (self.server.folder / name).is_file():
            self.answer(200, {}, (self.server.folder / name).read_bytes(), cut=mode == "cut")
        else:
            self.answer(404, {})

    do_POST = do_GET

    def serve_git(self, name, query, cut):
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        env = {
            **os.environ,
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": f"/{name}",
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        reply = subprocess.run(["git", "http-backend"], input=request, env=env, capture_output=True)
        head, _, body = reply.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.answer(int(headers.pop("Status", "200")[:3]), headers, body, cut)

    def answer(self, status, headers, body=b"", cut=False):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass


class HubHandler(Handler):
    """Any model's commits are the folders in the server's. The last by name is `main`."""

    def do_GET(self):
        asked = re.search(r"/(resolve|tree|revision)/(\w+)/?([^?]*)", self.path)
        kind, commit, name = asked.groups() if asked else ("revision", "main", "")
        folder = (
            max(self.server.folder.iterdir()) if commit == "main" else self.server.folder / commit
        )
        names = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
        headers = {"X-Repo-Commit": folder.name}

        if not names or (name and name not in names):
            fault = "EntryNotFound" if names else "RevisionNotFound"
            return self.answer(404, headers | {"X-Error-Code": fault})
        if kind == "resolve":
            body = (folder / name).read_bytes()
        else:
            files = [{"type": "file", "path": each, "size": 1, "oid": each} for each in names]
            about = {
                "id": "model",
                "sha": folder.name,
                "siblings": [{"rfilename": n} for n in names],
            }
            body = json.dumps(files if kind == "tree" else about).encode()
        self.answer(200, headers | {"ETag": hashlib.sha1(body).hexdigest()}, body)

    do_HEAD = do_GET


def _with_certificate(listener, path):
    command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -addext"
    files = ["-keyout", f"{path}.key", "-out", path]
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, f"{path}.key")
    return context.wrap_socket(listener, server_side=True)


@contextlib.contextmanager
def web_server(folder, certificate=None, handler=Handler):
    """Given a path for `certificate`, it makes one there and speaks https."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            server.socket = _with_certificate(server.socket, certificate)
        server.credentials = []
        server.folder, server.requests, server.closing = folder, [], threading.Event()
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def ssh_server(folder):
    """Yields an ssh command whose own config file alone knows the host `gitbox`."""
    sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    if not sshd:
        pytest.skip("needs sshd, from openssh-server")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)

    port = _free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / name], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} " + (folder / "host.pub").read_text())
    (folder / "ssh").write_text(
        f"Host gitbox\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nUserKnownHostsFile {folder}/known\n"
    )
    (folder / "sshd").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPasswordAuthentication no\nUsePAM yes\n"
        "KbdInteractiveAuthentication no\n"
    )

    with subprocess.Popen([sshd, "-D", "-E", folder / "log", "-f", folder / "sshd"]) as server:
        try:
            for _ in range(100):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield f"ssh -F {folder}/ssh"
        finally:
            server.terminate()
