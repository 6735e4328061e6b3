"""Cold starts: every function until it asks for work, and `upload` beside Node until its first presigned URL."""

import io
import json
import os
import queue
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import boto3
import requests

ROUNDS = 15
CREATE_UPLOAD = {
    "httpMethod": "POST",
    "path": "/v1/uploads",
    "headers": {"Host": "localhost", "Authorization": f"Bearer {os.environ['STOWAGE_TOKEN']}"},
    "requestContext": {"httpMethod": "POST"},
    "body": json.dumps({"path": "/cold-start", "size": 1}),
}
heard: queue.Queue[bytes] = queue.Queue()
events: queue.Queue[bytes | None] = queue.Queue()


class RuntimeApi(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        heard.put(b"")
        if event := events.get():
            self.reply(200, event)

    def do_POST(self) -> None:
        heard.put(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(202, b"")

    def reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("Lambda-Runtime-Aws-Request-Id", "1")
        self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() + 60) * 1000))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@dataclass
class Start:
    ready_ms: float
    answered_ms: float
    again_ms: float
    cpu_ms: float
    mib: float


def answer_time(event: object) -> float:
    events.put(json.dumps(event).encode())
    reply = heard.get(timeout=30)
    answered = time.perf_counter()
    if b"X-Amz-Signature" not in reply:
        raise SystemExit(f"The function gave no URL: {reply!r}")
    heard.get(timeout=30)
    return answered


def start(command: list[str], environment: dict[str, str], event: object) -> Start:
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        heard.get(timeout=30)
        ready = time.perf_counter()
        answered = answer_time(event) if event else ready
        proc = Path(f"/proc/{process.pid}")
        nanoseconds = sum(int(task.read_text().split()[0]) for task in proc.glob("task/*/schedstat"))
        kib = (proc / "status").read_text().partition("VmHWM:")[2].split()[0]
        asked_again = time.perf_counter()
        again = answer_time(event) - asked_again if event else 0
        process.kill()
        events.put(None)
    return Start((ready - began) * 1000, (answered - began) * 1000, again * 1000, nanoseconds / 1e6, int(kib) / 1024)


def typical(command: list[str], environment: dict[str, str], event: object = None) -> Start:
    starts = [vars(start(command, environment, event)).values() for _ in range(ROUNDS)]
    return Start(*map(median, zip(*starts, strict=True)))


def unpack_layer(arn: str, folder: str) -> None:
    url = boto3.client("lambda").get_layer_version_by_arn(Arn=arn)["Content"]["Location"]
    ZipFile(io.BytesIO(requests.get(url, timeout=60).content)).extractall(folder)


def main(built: Path, peer: str, scratch: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), RuntimeApi)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    common = {name: value for name, value in os.environ.items() if name.startswith("AWS_") or name == "PATH"}
    common |= {
        "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
        "AWS_LAMBDA_FUNCTION_NAME": "cold",
        "AWS_LAMBDA_FUNCTION_VERSION": "1",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512",
        "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
    }
    deployed = boto3.client("lambda").list_functions()["Functions"]
    environments = {function["Handler"]: function["Environment"]["Variables"] | common for function in deployed}

    # Only `web` reads its layer as it starts.
    unpack_layer(next(it for it in deployed if it["Handler"] == "web")["Layers"][0]["Arn"], scratch)
    environments["web"]["WEB_APP"] = f"{scratch}/web"

    print("| Function | Ready, ms | Memory, MiB | Binary, MB |\n|---|--:|--:|--:|")
    for name in sorted(environments):
        result = typical([str(built / name)], environments[name])
        print(f"| {name} | {result.ready_ms:.1f} | {result.mib:.0f} | {(built / name).stat().st_size / 1e6:.0f} |")

    ours, node = (
        typical(it, environments["upload"], CREATE_UPLOAD) for it in ([str(built / "upload")], ["node", peer])
    )
    print("\n| To the first URL | Stowage | Node | Times less |\n|---|--:|--:|--:|")
    for label, field in {
        "Ready, ms": "ready_ms",
        "Answered, ms": "answered_ms",
        "A second request, ms": "again_ms",
        "CPU, ms": "cpu_ms",
        "MiB": "mib",
    }.items():
        a, b = getattr(ours, field), getattr(node, field)
        print(f"| {label} | {a:.1f} | {b:.1f} | {b / a:.1f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), sys.argv[2], scratch)
