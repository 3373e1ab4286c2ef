"""Follows docs/tutorial.md, with the commands and the script that are on the page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PAGE = Path(__file__).resolve().parent.parent / "docs" / "tutorial.md"
NUMBER = r"\d+(?:\.\d+)?"


def numbers(text):
    return np.array(re.findall(NUMBER, text), float)


def lines_without_figures(text):
    """Calibration runs in floating point, so the figures differ between machines."""
    return {" ".join(re.sub(NUMBER, "#", line).split()) for line in text.splitlines()} - {""}


@pytest.mark.large
def test_the_tutorial_ends_with_a_box_round_the_face(staffa, build, outside_data):
    (_, download), *blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    # Only the download is replaced. The page's next command checks that this is the same file.
    saved_as, name = re.search(r"curl .*-o (\S+).*/(\S+)", download, re.DOTALL).groups()
    shutil.copy(outside_data / "models" / "ultraface" / name, saved_as)

    path = os.pathsep.join([str(build / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, block in blocks:
        if language == "python":
            Path("draw_boxes.py").write_text(block)
        elif language == "sh":
            result = subprocess.run(
                ["bash", "-euo", "pipefail", "-c", block],
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
                timeout=600,
            )
            assert result.returncode == 0, f"{block}{result.stdout}{result.stderr}"
            printed = result.stdout
            if "-o dsp" in block:
                assert "dsp runs libstaffa_skel" in result.stderr
        else:
            assert lines_without_figures(block) <= lines_without_figures(printed), printed
            if "DSP packets" in block:
                due, got = (numbers(text.partition("DSP calls")[2]) for text in (block, printed))
                np.testing.assert_allclose(got, due, rtol=0.05)

    # The last block is the script's output: one box, and its score.
    *box, score = numbers(printed)
    np.testing.assert_allclose(box, numbers(blocks[-1][1])[:4], atol=3)
    assert score > 0.99

    staffa("convert", saved_as, "-o", "float.stf", "--mean", 127, "--std", 128)
    floats = staffa.outputs("float.stf", "astronaut.png")
    np.testing.assert_allclose(box, 512 * floats["boxes"][0, floats["scores"][0, :, 1].argmax()], atol=3)

    drawn = np.any(np.asarray(Image.open("faces.png")) != np.asarray(Image.open("astronaut.png")), -1)
    rows, columns = drawn.nonzero()
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == box
