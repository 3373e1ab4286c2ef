"""Pictures and arrays as people save them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data
from support.models import Graph, single

ORIENTATION = 0x112
CAT = Image.fromarray(data.chelsea()[60:160, 120:270])


def seen(staffa, path, *flags, size=("H", "W")):
    """The pixels that a model gets."""
    return staffa.output(single("Identity", [1, 3, *size]), path, "--mean", 0, *flags)[0].transpose(1, 2, 0)


@pytest.mark.parametrize(
    ("mode", "name", "options"),
    [
        ("RGB", "a.png", {}),
        ("RGBA", "a.png", {}),
        ("L", "a.png", {}),
        ("LA", "a.png", {}),
        ("1", "a.png", {}),
        ("P", "a.png", {"transparency": 3}),
        ("RGB", "a.jpg", {}),
        ("RGB", "a.JPEG", {"progressive": True, "subsampling": 0}),
        ("L", "a.jpg", {}),
        ("CMYK", "a.jpg", {}),
        ("RGB", "really a png.jpg", {"format": "PNG"}),
    ],
)
def test_pictures_are_decoded_as_pillow_does(staffa, mode, name, options):
    picture = CAT.convert(mode)
    if mode.endswith("A"):
        picture.putalpha(77)
    picture.save(name, **options)
    # JPEG's standard lets two decoders differ by one.
    lossy = Path(name).read_bytes().startswith(b"\xff\xd8")
    np.testing.assert_allclose(
        seen(staffa, name), np.asarray(Image.open(name).convert("RGB")), atol=int(lossy)
    )


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (2, 3), (6, 4)])
def test_16_bit_pictures_are_scaled_and_not_clipped(staffa, colour_type, channels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    pixels = np.random.default_rng(0).integers(0, 65536, (5, 7, channels)).astype(">u2")
    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 7, 5, 16, colour_type, 0, 0, 0))
    rows = chunk(b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)))
    Path("deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND"))
    np.testing.assert_array_equal(
        seen(staffa, "deep.png"), np.broadcast_to(np.round(pixels[..., :3] / 257), (5, 7, 3))
    )


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_picture_upright(staffa, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    CAT.save(name, exif=exif)
    np.testing.assert_allclose(
        seen(staffa, name), np.asarray(ImageOps.exif_transpose(Image.open(name))), atol=1
    )


@pytest.mark.parametrize("size", [(33, 41), (224, 224)])
@pytest.mark.parametrize("fit", ["stretch", "crop"])
def test_resizing_matches_pillows_bilinear_filter(staffa, size, fit):
    CAT.save("cat.png")
    resize = ImageOps.fit if fit == "crop" else Image.Image.resize
    due = [resize(band.convert("F"), size[::-1], Image.Resampling.BILINEAR) for band in CAT.split()]
    np.testing.assert_allclose(seen(staffa, "cat.png", "--fit", fit, size=size), np.stack(due, -1), atol=0.01)


def test_a_picture_without_preparation_shows_the_flags_to_add(staffa):
    CAT.save("cat.png")
    assert "--mean 123.675,116.28,103.53 --std" in staffa.error(
        "run", single("Relu", [1, 3, 8, 8]), "cat.png"
    )


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_cut_picture_is_refused(staffa, name):
    CAT.save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:2000])
    assert f"'{name}': it is not a readable" in staffa.error(
        "run", single("Relu", [1, 3, 8, 8]), name, "--mean", 0
    )


X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 4


def write_version_2(file, x):
    np.lib.format.write_array(file, x, version=(2, 0))


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X, np.float64)])
@pytest.mark.parametrize("save", [np.save, write_version_2, np.savez, np.savez_compressed])
def test_arrays_are_read_as_numpy_writes_them(staffa, save, x):
    path = Path("x.npz" if "savez" in save.__name__ else "x.npy")
    with path.open("wb") as file:
        save(file, x=x) if path.suffix == ".npz" else save(file, x)
    np.testing.assert_array_equal(staffa.output(single("Identity", X.shape), path), X, strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 0)])
def test_results_keep_their_type_and_shape(staffa, dtype, shape):
    graph = Graph()
    graph.node("Identity", graph.input("x", shape, dtype))
    x = np.full(shape, 3, dtype)
    np.testing.assert_array_equal(staffa.output(graph.save(), {"x": x}), x, strict=True)


def test_a_model_without_inputs_takes_an_empty_archive(staffa):
    graph = Graph()
    graph.node("Relu", X - 1)
    np.testing.assert_array_equal(staffa.output(graph.save(), {}), np.maximum(X - 1, 0))


def test_raw_files_may_hold_snpes_layout(staffa):
    x = X[None]
    x.transpose(0, 2, 3, 1).tofile("x.raw")
    np.testing.assert_array_equal(
        staffa.output(single("Identity", x.shape), "x.raw", "--raw-layout", "nhwc"), x
    )


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (saved(np.save, X.astype(np.int64)), "its type must be float32, but int64 was given"),
        (saved(np.save, X[:, :2]), "its shape must be [2, 3, 4], but [2, 2, 4] was given"),
        (saved(np.save, X)[:-1], "needs 96 bytes, but it holds 95"),
        (saved(np.save, X)[:30], "header is cut short"),
        (saved(np.save, np.array([{}])), "is not a plain number"),
        (saved(np.savez, X), "no array for input 'x'; its keys are ['arr_0']"),
        (saved(np.savez, x=X)[:-30], "cut short or damaged"),
        (saved(np.savez, x=X).replace(X.tobytes(), (X + 1).tobytes()), "cut short or damaged"),
        (b"GIF89a", "a sample is a JPEG, PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_sample_names_the_cause(staffa, content, complaint):
    Path("sample").write_bytes(content)
    message = staffa.error("run", single("Relu", X.shape), "sample")
    assert "sample 'sample'" in message
    assert complaint in message


def test_a_calibration_folder_is_searched_and_strays_are_told(staffa):
    Path("set/class a").mkdir(parents=True)
    np.save("set/low.npy", np.full(1, -55, np.float32))
    np.save("set/class a/high.npy", np.full(1, 200, np.float32))
    Path("set/._low.npy").write_bytes(b"\0\5\26\7")
    Path("set/notes.txt").touch()
    result = staffa("quantize", single("Relu", [1]), "--calibration", "set", "-o", "model.stf")
    assert "from 2 samples" in result.stdout
    assert "passed over 1 file" in result.stderr
    encoding = staffa.json("info", "model.stf")["inputs"][0]["encoding"]
    assert (encoding["scales"], encoding["zero_points"]) == ([1], [55])
