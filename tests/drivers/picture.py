"""Makes the README's picture: the real workbench on SmolLM2. It needs the font DejaVu Sans Mono.

.venv/bin/python tests/drivers/picture.py docs/workbench.png
"""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from screen import Screen
from support import PROGRAM

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WAIT = 900
WIDTH, HEIGHT, MARGIN = 12, 24, 12
INK, PAPER = "#d0d0d0", "#1c1c1c"
COLOURS = {
    "black": "#000000",
    "red": "#f06060",
    "green": "#70c070",
    "brown": "#e0b050",
    "blue": "#6c9cf0",
    "magenta": "#c880d8",
    "cyan": "#58b8c8",
    "white": "#e8e8e8",
}


def colour(name, usual):
    return usual if name == "default" else COLOURS.get(name.removeprefix("bright"), f"#{name}")


def render(cells):
    """Draws a pyte screen as a terminal would."""
    fonts = [ImageFont.truetype(f"DejaVuSansMono{style}.ttf", 20) for style in ("", "-Bold")]
    size = (cells.columns * WIDTH + 2 * MARGIN, cells.lines * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, PAPER)
    canvas = ImageDraw.Draw(image)

    for row in range(cells.lines):
        for column in range(cells.columns):
            cell = cells.buffer[row][column]
            left, top = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
            right, bottom = left + WIDTH - 1, top + HEIGHT - 1
            ink, paper = colour(cell.fg, INK), colour(cell.bg, PAPER)
            if cell.reverse:
                ink, paper = paper, ink

            canvas.rectangle((left, top, right, bottom), paper)
            canvas.text((left, top), cell.data, ink, fonts[cell.bold])
            if cell.underscore:
                canvas.line((left, bottom, right, bottom), ink)
    return image


def main(path):
    with tempfile.TemporaryDirectory() as scratch:
        for place in ("STATE", "CONFIG"):
            os.environ[f"XDG_{place}_HOME"] = f"{scratch}/{place}"

        command = [PROGRAM, "--hf", MODEL, "--samples", 16, "--length", 128, "--theme", "dark"]
        screen = Screen(command, 116, 30)
        try:
            screen.expect("Harm in this plan", seconds=WAIT).expect_gone("cancel").read(0.5)
            render(screen.cells).quantize(128).save(path, optimize=True)
        finally:
            screen.close()


if __name__ == "__main__":
    main(sys.argv[1])
