"""The end-to-end tests on a stack that `up` did not deploy: one on AWS, or in LocalStack's Docker image."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from . import clients, tools
from .deploy import emulated_api_url, outputs
from .host import CHECKOUT, Failure, run, step
from .stack import Options

RESULT = re.compile(r"test (\S+) \.\.\. (ok|FAILED|ignored)")
FAILURE_HEADING = re.compile(r"---- (\S+) stdout ----")


def test(name: str, options: Options, only: Sequence[str]) -> None:
    """Goes by the caller's own AWS settings."""
    settings = {"STOWAGE_STACK": name, "STOWAGE_URL": _api_url(name)}
    tools.put_build_tools_on_path()
    clients.put_webdav_clients_on_path()
    with step("Building"):
        run(*options.cargo("build"), "--workspace", "--bins")
    command = [*options.cargo("test"), "--workspace", "--test=e2e", "--", "--color=never", *only]
    with step(f"Testing {settings['STOWAGE_URL']}"), NamedTemporaryFile() as notes:
        env = {**os.environ, **settings, "STOWAGE_IGNORED_TESTS": notes.name}
        with subprocess.Popen(command, cwd=CHECKOUT, env=env, stdout=subprocess.PIPE, text=True) as cargo:
            counts = report(cargo.stdout or [], Path(notes.name))
    print(f"\n{counts['ok']} passed, {counts['FAILED']} failed, {counts['ignored']} ignored")
    if counts["FAILED"] or not counts["ok"]:
        raise Failure(f"The stack {name} did not pass.")


def report(lines: Iterable[str], notes: Path) -> Counter[str]:
    """Passes on what the tests print, but calls one ignored if it stopped for want of the local stack."""
    counts: Counter[str] = Counter()
    ignored: set[str] = set()
    is_shown = False
    for line in lines:
        if result := RESULT.match(line):
            name, outcome = result.groups()
            reasons = dict(note.split(" ", 1) for note in notes.read_text().splitlines())
            if name in reasons:
                outcome, line = "ignored", f"test {name} ... ignored, since it {reasons[name]}\n"
                ignored.add(name)
            counts[outcome] += 1
            print(line, end="")
        elif line.startswith("test result:"):
            return counts
        elif heading := FAILURE_HEADING.match(line):
            is_shown = heading[1] not in ignored
        elif line == "failures:\n":
            is_shown = False
        if is_shown:
            print(line, end="")
    raise Failure("The tests did not run to their end.")


def _api_url(name: str) -> str:
    try:
        url = outputs(boto3.client("cloudformation"), name)["ApiUrl"]
    except (BotoCoreError, ClientError) as error:
        raise Failure(f"Could not read the stack {name}: {error}") from error
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    return emulated_api_url(endpoint.rstrip("/"), url) if endpoint else url
