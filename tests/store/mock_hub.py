"""A Hugging Face hub on loopback, which misbehaves on request."""

import contextlib
import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

LARGE = 4096  # from this size a file is in Git LFS, and known by its SHA-256


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def git_sha1(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@dataclass
class Seen:
    method: str
    path: str
    range: str | None
    authorization: str | None


@dataclass
class Fault:
    """What goes wrong with one download."""

    status: int | None = None
    cut_at: int | None = None  # the connection closes at this offset of the file
    hold_at: int | None = None  # nothing is sent from this offset until `hub.release` is set
    flip_at: int | None = None
    extra: bytes = b""
    range_shift: int = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # clients hang up and get killed
            super().handle()

    def begin(self, status, size, headers):
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def reply(self, status, body=b"", headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, len(body), headers or {})
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        path, header = unquote(url.path), self.headers.get
        hub.seen.append(Seen(self.command, path, header("Range"), header("Authorization")))
        api = re.fullmatch(r"/api/models/([^/]+/[^/]+)(/tree/main)?", path)
        file = re.fullmatch(r"/([^/]+/[^/]+)/resolve/main/(.+)", path, re.DOTALL)
        repository = (api or file)[1]
        if hub.portal:
            self.reply(200, b"<html>Please sign in</html>")
        elif repository not in hub.repositories:
            self.reply(hub.refusal, {"error": "no"})
        elif file:
            self.send_file(path, hub.repositories[repository].get(file[2]), file[2])
        elif api[2]:
            self.send_tree(hub.repositories[repository], parse_qs(url.query))
        else:
            self.send_siblings(hub.repositories[repository])

    do_HEAD = do_GET

    def send_tree(self, files, query):
        hub = self.server
        if not hub.has_tree:
            return self.reply(404)
        entries = [{"type": "directory", "path": "model.gguf", "size": 0, "oid": "0" * 40}]
        for path, content in files.items():
            entry = {"type": "file", "path": path, "size": len(content), "oid": git_sha1(content)}
            if len(content) >= LARGE:
                entry |= {"oid": "1" * 40, "lfs": {"oid": sha256(content), "size": len(content)}}
            entries.append(entry)
        start = int(query.get("cursor", [0])[0])
        end = start + hub.page_size
        link = f"<{hub.link_base}{urlsplit(self.path).path}?recursive=true&cursor={end}>"
        more = {"Link": f'{link}; rel="next"'} if end < len(entries) else {}
        return self.reply(200, entries[start:end], more)

    def send_siblings(self, files):
        def details(content):
            lfs = {"lfs": {"sha256": sha256(content), "size": len(content)}}
            known = {"size": len(content), "blobId": git_sha1(content)}
            return known | (lfs if len(content) >= LARGE else {}) if self.server.has_blobs else {}

        siblings = [{"rfilename": path, **details(content)} for path, content in files.items()]
        self.reply(200, {"siblings": siblings})

    def send_file(self, path, content, name):
        hub = self.server
        if content is None:
            return self.reply(404)
        tag = f'"{sha256(content) if len(content) >= LARGE else git_sha1(content)}"'
        if hub.storage:
            moved = {"Location": hub.storage.url + quote(path), "X-Linked-Size": len(content)}
            return self.reply(302, b"Found", {**moved, "X-Linked-Etag": tag})
        headers = {"ETag": tag} if hub.has_etags else {}
        if self.command == "HEAD":
            return self.reply(200, content, headers)
        faults = hub.faults.get(name)
        fault = faults.pop(0) if faults else Fault()
        if fault.status:
            return self.reply(fault.status, b"an error page")
        return self.send_content(bytearray(content + fault.extra), fault, headers)

    def send_content(self, content, fault, headers):
        hub = self.server
        if fault.flip_at is not None:
            content[fault.flip_at] ^= 1
        asked = hub.has_ranges and re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) + fault.range_shift if asked else 0
        if asked:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.begin(206 if asked else 200, len(content) - start, headers)
        if fault.hold_at is not None:
            self.wfile.write(content[start : fault.hold_at])
            start = fault.hold_at
            hub.release.wait()
        self.wfile.write(content[start : fault.cut_at])
        self.close_connection = fault.cut_at is not None


class Hub(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.repositories = {}  # {repository: {path: content}}
        self.faults = {}  # {path: a Fault for each download, until they run out}
        self.refusal = 401  # for a repository that is not there
        self.has_tree = self.has_blobs = self.has_etags = self.has_ranges = True
        self.portal = False
        self.page_size = 1000
        self.link_base = self.url
        self.storage = None  # another Hub, to which downloads are redirected
        self.release = threading.Event()
        self.seen = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def downloads(self, name=""):
        gets = (seen for seen in self.seen if seen.method == "GET" and "/resolve/" in seen.path)
        return [seen for seen in gets if seen.path.endswith(name)]

    def stop(self):
        self.release.set()
        self.shutdown()
        self.server_close()
