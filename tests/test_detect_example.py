"""The C++ camera loop."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

PERSON, CAT = 0, 15


def nv21(image):
    luma, blue, red = np.moveaxis(np.asarray(image.convert("YCbCr")), 2, 0)
    return luma.tobytes() + np.stack([red[::2, ::2], blue[::2, ::2]], -1).tobytes()


@pytest.mark.parametrize("rotation", [0, 90])
def test_boxes_come_back_where_the_objects_are_in_the_frame(staffa, build, outside_data, rotation):
    scenes = [("astronaut.png", PERSON, (40, 60, 340, 360)), ("chelsea.png", CAT, (300, 100, 630, 320))]
    frames, areas = [], []
    for photo, _, (left, top, right, bottom) in scenes:
        frame = Image.new("RGB", (640, 400), "grey")
        frame.paste(
            Image.open(outside_data / "photos" / photo).resize((right - left, bottom - top)), (left, top)
        )
        frames.append(frame.rotate(rotation, expand=True))
        areas.append((top, 640 - right, bottom, 640 - left) if rotation else (left, top, right, bottom))
    Path("frames.nv21").write_bytes(b"".join(map(nv21, frames)))
    model = outside_data / "models" / "yolox_nano" / "yolox_nano.onnx"
    command = [
        build / "examples" / "bin" / "detect",
        model,
        "frames.nv21",
        *map(str, frames[0].size),
        "out",
        str(rotation),
    ]
    rows = np.loadtxt(subprocess.check_output(command, text=True).splitlines(), ndmin=2)

    for number, (_, label, _) in enumerate(scenes):
        (box,) = rows[(rows[:, 0] == number) & (rows[:, 1] == label), 3:]
        # The object fills most of its photo.
        assert np.all(box[:2] > np.array(areas[number][:2]) - 10)
        assert np.all(box[2:] < np.array(areas[number][2:]) + 10)
        assert np.prod(box[2:] - box[:2]) > 0.5 * np.prod(np.subtract(areas[number][2:], areas[number][:2]))
        drawn = np.asarray(Image.open(f"out/frame{number}.png")).astype(int)
        is_green = np.all(drawn == (0, 255, 0), -1)
        assert is_green[int(box[1]) + 1, int(box[0]) : int(box[2])].all()
        assert np.abs(drawn - np.asarray(frames[number]))[~is_green].mean() < 2

    Path("frames.nv21").write_bytes(nv21(frames[0])[:-1])
    assert "cut short" in subprocess.run(command, capture_output=True, text=True).stderr
