"""Sends one photo through every stage, to show that the stack works."""

import json
import os
import subprocess
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import ExifTags, Image, ImageDraw, ImageOps

from .host import STATE, Failure

STAGES = ("checksum", "commit", "preview", "scan")
WAIT_SECONDS = 300


def upload_sample(stowage: Path) -> None:
    now = datetime.now().astimezone()
    path = f"/samples/sunset-{now:%Y%m%d-%H%M%S}.jpg"
    with TemporaryDirectory() as folder:
        photo = Path(folder, "sample.jpg")
        _draw_sunset(photo, now)
        command = [str(stowage), "put", "--wait", "--json", str(photo), path]
        try:
            result = subprocess.run(command, stdout=subprocess.PIPE, timeout=WAIT_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            raise _failure(f"was not done after {WAIT_SECONDS} s") from None
    if not result.stdout:
        raise _failure("could not be uploaded")

    upload = json.loads(result.stdout)
    stages = upload.get("stages", {})
    for name, stage in stages.items():
        print(f"    {name:<9} {stage['state']} {stage.get('error') or ''}".rstrip())
    if result.returncode or any(stages.get(name, {}).get("state") != "success" for name in {*STAGES, *stages}):
        raise _failure("did not pass every stage")
    print(f"\nPreview of {path}:\n{upload['file']['previews']['256']}")


def _failure(what: str) -> Failure:
    return Failure(f"The sample {what}. The logs are in {STATE / 'logs'}.")


def _draw_sunset(path: Path, taken: datetime) -> None:
    """The grain differs each time. Known content would reuse its preview and verdict, and prove less."""
    size = (2000, 1500)
    picture = ImageOps.colorize(Image.linear_gradient("L").resize(size), "midnightblue", "orange")
    draw = ImageDraw.Draw(picture)
    draw.circle((1300, 1050), 190, fill="gold")
    draw.polygon([(0, 1500), (0, 1000), (450, 700), (1050, 1200), (1600, 1080), (2000, 1250), (2000, 1500)], "#223")
    grain = Image.frombytes("L", size, os.urandom(size[0] * size[1])).convert("RGB")
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    Image.blend(picture, grain, 0.04).save(path, quality=88, exif=exif)
