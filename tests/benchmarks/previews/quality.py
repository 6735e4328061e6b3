"""How close a preview is to the full picture resampled with Lanczos3."""

from pathlib import Path

from PIL import Image, ImageMath, ImageOps

# Seven, so that the windows do not line up with JPEG's blocks.
WINDOW = 7


def upright_luma(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        return ImageOps.exif_transpose(picture).convert("RGB").convert("F")


def ssim(original: Image.Image, preview: Path) -> float:
    """The mean structural similarity of luma, over adjoining square windows."""
    y = upright_luma(preview)
    x = original.resize(y.size, Image.Resampling.LANCZOS)

    def window_means(a: Image.Image, b: Image.Image) -> Image.Image:
        product: Image.Image = ImageMath.lambda_eval(lambda it: it["a"] * it["b"], a=a, b=b)
        return product.reduce(WINDOW)

    planes = (x.reduce(WINDOW), y.reduce(WINDOW), window_means(x, x), window_means(y, y), window_means(x, y))
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    scores = [
        (2 * mx * my + c1) * (2 * (xy - mx * my) + c2) / ((mx**2 + my**2 + c1) * (xx - mx**2 + yy - my**2 + c2))
        for mx, my, xx, yy, xy in zip(*(memoryview(plane.tobytes()).cast("f") for plane in planes), strict=True)
    ]
    return sum(scores) / len(scores)
