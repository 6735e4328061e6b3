"""Time and server CPU to upload a file, new or stored already, beside the tus server and rclone on the same S3."""

import json
import os
import secrets
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

import boto3
from command import Owner
from samples import write_noise

from devstack import tools

# What is measured, what it is set against, and how many times less it must be.
TARGETS: list[tuple[str, str, float | None]] = [
    ("New, until the last part is stored", "rclone, until the last part is stored", 1 / 1.1),
    ("New, until available", "tus, until stored", 1.0),
    ("New, until available", "rclone, until stored", None),
    # Verifying has to read the bytes back, so these two are its floor on this S3.
    ("New, until available", "rclone, stored and read back", None),
    ("Stored by another owner", "rclone, read back", None),
    ("Stored by the same owner", "tus, until stored", 10.0),
    ("Stored by another owner", "tus, until stored", 3.0),
    ("Server CPU for new content", "tus, server CPU", 2.0),
]


def run(scratch: Path, mib: int, work: Path, rounds: int) -> bool:
    seconds: dict[str, list[float]] = defaultdict(list)
    file, owner, stranger = scratch / "file", Owner(), Owner()

    @contextmanager
    def measure(name: str, clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
        began = clock()
        yield
        seconds[name].append(clock() - began)

    def put(name: str, who: Owner, expected: str) -> float:
        """Gives the time until the last byte was stored."""
        with measure(name):
            method, waited = who.put(file, f"/{secrets.token_hex(4)}")
        if method != expected:
            raise SystemExit(f"{name}: the method was {method}, not {expected}")
        return seconds[name][-1] - waited

    with tus_server(work) as (url, pid, bucket):
        for _ in range(rounds):
            write_noise(file, mib)
            # Each contender starts with nothing left to write back, or the last would pay for the others' bytes.
            os.sync()
            with measure("tus, server CPU", lambda: process_cpu(pid)), measure("tus, until stored"):
                subprocess.run(["node", work / "tus-put.mjs", url, file], check=True)
            os.sync()
            with measure("rclone, stored and read back"):
                with measure("rclone, until stored"):
                    seconds["rclone, until the last part is stored"].append(rclone_put(file, f":s3:{bucket}/rclone"))
                with measure("rclone, read back"):
                    rclone("cat", "--discard", f":s3:{bucket}/rclone")
            os.sync()
            with measure("Server CPU for new content", functions_cpu):
                seconds["New, until the last part is stored"].append(put("New, until available", owner, "whole"))
            put("Stored by the same owner", owner, "instant")
            put("Stored by another owner", stranger, "instant")
    return report(seconds)


def report(seconds: dict[str, list[float]]) -> bool:
    def spread(name: str) -> str:
        return f"{median(seconds[name]):.2f} ({min(seconds[name]):.2f}-{max(seconds[name]):.2f})"

    print("| Content | Stowage, s | Peer | s | Times less | Target |\n|---|--:|---|--:|--:|--:|")
    all_met = True
    for ours, theirs, target in TARGETS:
        ratio = median(seconds[theirs]) / median(seconds[ours])
        all_met &= ratio >= (target or 0)
        goal = f"{target:.2g}" if target else ""
        print(f"| {ours} | {spread(ours)} | {theirs} | {spread(theirs)} | {ratio:.2f} | {goal} |")
    return all_met


@contextmanager
def tus_server(work: Path) -> Iterator[tuple[str, int, str]]:
    bucket = boto3.resource("s3").create_bucket(Bucket=f"tus-{secrets.token_hex(8)}")
    with subprocess.Popen(["node", work / "tus-server.mjs", bucket.name], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip(), server.pid, bucket.name
        finally:
            server.terminate()
            bucket.objects.delete()
            bucket.delete()


def rclone_put(file: Path, target: str) -> float:
    """Gives the time until the last part was stored. Joining the parts takes the rest."""
    began = time.time()
    log = rclone("copyto", "--no-check-dest", "-vv", "--use-json-log", file, target)
    parts = [json.loads(line) for line in log.splitlines() if "wrote chunk" in line]
    # A small file goes in one request.
    return (datetime.fromisoformat(parts[-1]["time"]).timestamp() if parts else time.time()) - began


def rclone(*arguments: str | Path) -> str:
    """Straight to S3 in parts of the same size, verifying nothing. Gives its log."""
    options = ["provider=Other", "env-auth", "chunk-size=16M", "upload-concurrency=8", "disable-checksum", "no-head"]
    flags = [f"--s3-{option}" for option in [*options, f"endpoint={os.environ['AWS_ENDPOINT_URL']}"]]
    environment = {name: value for name, value in os.environ.items() if name != "AWS_CA_BUNDLE"}
    command = [str(tools.rclone()), "--config=", "--ignore-checksum", *flags]
    return subprocess.run([*command, *arguments], check=True, env=environment, stderr=subprocess.PIPE, text=True).stderr


def process_cpu(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def functions_cpu() -> float:
    """Of every function but the virus scan's, which tus has nothing like."""
    with build_opener(ProxyHandler({})).open(f"{os.environ['AWS_ENDPOINT_URL']}/_stowage/functions") as reply:
        functions = json.load(reply)
    return float(sum(usage["cpu_seconds"] for name, usage in functions.items() if name not in {"scan", "signatures"}))
