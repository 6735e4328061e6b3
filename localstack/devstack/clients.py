"""The programs that the tests drive. Each is installed on first use, unless the machine has it."""

import os
import shutil
from pathlib import Path
from xml.sax.saxutils import escape

from . import debian, tools
from .cache import cached
from .host import CHECKOUT, run

RECIPE = [Path(__file__), Path(debian.__file__)]
FONTS = "fonts-dejavu-core"
BROWSER_LIBRARIES = "libgtk-3-0t64 | libgtk-3-0, libasound2t64 | libasound2, libgbm1, libnss3"


def put_webdav_clients_on_path() -> None:
    if not shutil.which("litmus"):
        tools.put_on_path(cached("litmus", RECIPE, _unpack_litmus) / "launchers")
    tools.put_on_path(tools.rclone().parent)


def put_chromium_on_path() -> None:
    """Needs the web app's packages to be installed."""
    if os.environ.get("CHROMIUM"):
        return
    # Ubuntu's is a snap, which takes root to install, and cannot see the files that the tests give it.
    if debian.is_ubuntu():
        recipe = [*RECIPE, CHECKOUT / "web/node_modules/playwright-core/browsers.json"]
        tools.put_on_path(cached("chromium", recipe, _download_chromium) / "launchers")
    elif not (shutil.which("chromium") or shutil.which("chromium-browser")):
        tools.put_on_path(cached("chromium", RECIPE, _unpack_chromium) / "launchers")


def _unpack_litmus(folder: Path) -> None:
    debian.unpack(folder, "litmus")
    places = {"TESTROOT": folder / "usr/libexec/litmus", "HTDOCS": folder / "usr/share/litmus/htdocs"}
    debian.write_launcher(folder, "litmus", folder / "usr/bin/litmus", places)


def _unpack_chromium(folder: Path) -> None:
    debian.unpack(folder, f"chromium, {FONTS}")
    _write_chromium_launcher(folder, folder / "usr/lib/chromium/chromium")


def _download_chromium(folder: Path) -> None:
    debian.unpack(folder, f"{BROWSER_LIBRARIES}, {FONTS}")
    env = {**os.environ, "PLAYWRIGHT_BROWSERS_PATH": str(folder), "PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS": "1"}
    run("web/node_modules/.bin/playwright", "install", "--no-shell", "chromium", env=env)
    (program,) = folder.glob("chromium-*/chrome-linux*/chrome")
    _write_chromium_launcher(folder, program)


def _write_chromium_launcher(folder: Path, program: Path) -> None:
    fonts, here = folder / "fonts.conf", escape(str(folder))
    places = f"<dir>/usr/share/fonts</dir><dir>{here}/usr/share/fonts</dir><cachedir>{here}/font-cache</cachedir>"
    fonts.write_text(f"<fontconfig>{places}</fontconfig>\n")
    debian.write_launcher(folder, "chromium", program, {"FONTCONFIG_FILE": fonts})
