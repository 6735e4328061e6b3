"""Everything that `tests/run` runs. One failure does not hide the next."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import clients, iam, stack, tools
from .host import CHECKOUT, Failure, run, say, step

UNCHECKED_FOLDERS = {".aws-sam", ".git", ".state", ".venv", "node_modules", "target"}
NPM = ["npm", "--prefix=web"]
NPM_LICENCES = ["license=MIT", "license=ISC", "license=Apache-2.0", "license=BSD-3-Clause", 'license*="MIT OR"']
# Runtime packages under any other licence. lightningcss (MPL) only builds the app, and is not in it.
NPM_OTHER_LICENCES = f":root .prod:not([{'], ['.join(NPM_LICENCES)}], [name^=lightningcss])"
SHELL_SCRIPT = re.compile(rb"#!\S*(/|env )(ba)?sh\b")


class Results:
    def __init__(self) -> None:
        self.failed: list[str] = []

    @contextmanager
    def check(self, name: str) -> Iterator[None]:
        try:
            with step(name):
                yield
        except Failure as failure:
            say(f"error: {failure}")
            self.failed.append(name)


def run_all(options: stack.Options, also: Sequence[str]) -> None:
    tools.put_build_tools_on_path()
    tools.require_rust_checkers()
    results = Results()
    for name, command in _checks_without_stack(options).items():
        with results.check(name):
            run(*command)

    was_up = stack.is_up()
    try:
        with results.check("local stack"):
            _test_on_stack(results, options, also)
    finally:
        if not was_up:
            stack.down()
    if results.failed:
        raise Failure(f"These failed: {', '.join(results.failed)}")
    say("Everything passed.")


def _checks_without_stack(options: stack.Options) -> dict[str, Sequence[str | Path]]:
    python = [sys.executable, "-m"]
    sources = list(_source_files())
    typed = [file for file in sources if file.suffix == ".py" and not re.match("test_|conftest", file.name)]
    return {
        "rustfmt": ["cargo", "fmt", "--all", "--check"],
        "cargo-deny": [tools.cargo_deny(), "--locked", "check", "bans", "licenses", "sources"],
        "cargo-machete": [tools.cargo_machete(), "--with-metadata"],
        "cfn-lint": [tools.cfn_lint(), "template.yaml"],
        "shellcheck": [tools.shellcheck(), *filter(_is_shell, sources)],
        "ruff check": [*python, "ruff", "check"],
        "ruff format": [*python, "ruff", "format", "--check"],
        "mypy": [*python, "mypy", *typed],
        "npm ci": [*NPM, "ci", "--ignore-scripts", "--no-audit", "--no-fund"],
        "npm licences": [*NPM, "query", NPM_OTHER_LICENCES, "--no-expect-results"],
        "tsc": [*NPM, "run", "typecheck"],
        "eslint and prettier": [*NPM, "run", "lint"],
        "clippy": [*options.cargo("clippy"), "--workspace", "--all-targets", "--", "--deny=warnings"],
        "pytest": [*python, "pytest"],
    }


def _test_on_stack(results: Results, options: stack.Options, also: Sequence[str]) -> None:
    # A stack that is already up may hold older code than the checkout's.
    server = stack.up(options)
    with results.check("WebDAV clients"):
        clients.put_webdav_clients_on_path()
    with results.check("cargo test"):
        run(*options.cargo("test"), "--workspace", "--no-fail-fast")
    with results.check("playwright"):
        clients.put_chromium_on_path()
        run(*NPM, "test")
    if also:
        with results.check(" ".join(also)):
            run(*also)
    with results.check("IAM"):
        iam.check(server)


def _source_files() -> Iterator[Path]:
    for folder, folders, files in os.walk(CHECKOUT):
        # Caches, cargo's target folder among them, mark themselves with this file.
        if "CACHEDIR.TAG" in files:
            folders.clear()
            continue
        folders[:] = sorted(set(folders) - UNCHECKED_FOLDERS)
        yield from (Path(folder, file).relative_to(CHECKOUT) for file in sorted(files))


def _is_shell(file: Path) -> bool:
    with (CHECKOUT / file).open("rb") as content:
        return file.suffix == ".sh" or bool(SHELL_SCRIPT.match(content.read(64)))
