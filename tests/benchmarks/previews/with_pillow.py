"""Makes both previews of each file named on standard input, in the directory given.

Tuned: one scaled decode, a box reduction before Lanczos, no colour management and no Huffman optimisation.
"""

import sys
from pathlib import Path

from PIL import Image, ImageOps


def make_previews(source: Path, directory: Path) -> None:
    with Image.open(source) as picture:
        scale = 1024 / max(picture.size)
        picture.draft("RGB", (round(picture.width * scale), round(picture.height * scale)))
        picture.thumbnail((1024, 1024), Image.Resampling.LANCZOS, reducing_gap=1.25)
        ImageOps.exif_transpose(picture, in_place=True)
        picture.save(directory / "1024", "JPEG", quality=80)
        picture.thumbnail((256, 256), Image.Resampling.LANCZOS)
        picture.save(directory / "256", "JPEG", quality=80)


if __name__ == "__main__":
    for line in sys.stdin:
        make_previews(Path(line.rstrip("\n")), Path(sys.argv[1]))
        print("{}", flush=True)
