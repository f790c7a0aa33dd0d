"""As much of a W&B server as a run needs, on loopback, which can be made to stop answering."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROJECT = {"id": "1", "name": "envassay", "entity": {"id": "1", "name": "team"}}
BUCKET = {"id": "1", "name": "run", "displayName": "run", "project": PROJECT, "historyLineCount": 0}


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = []
        self.answering = threading.Event()
        self.answering.set()
        self.stream_status = 200


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        self.server.answering.wait()
        if self.path.endswith("/file_stream"):
            history = request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            self.server.steps += [json.loads(line)["steps"] for line in history]
            self.reply(self.server.stream_status, {})
        elif "upsertBucket" in request["query"]:
            self.reply(200, {"data": {"upsertBucket": {"bucket": BUCKET, "inserted": True}}})
        elif "createRunFiles" in request["query"]:
            files = [{"name": name, "uploadUrl": f"{self.server.url}/file"} for name in request["variables"]["files"]]
            self.reply(200, {"data": {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}})
        else:
            self.reply(200, {"data": {}})

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.answering.wait()
        self.reply(200, {})

    def reply(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
