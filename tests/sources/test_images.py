import io
import os
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from lsne_edge.errors import InputError, LimitError
from lsne_edge.simulation import Placed, render
from lsne_edge.sources import open_source
from lsne_edge.sources.images import class_folders, list_images, load_image

BGR = render("office", [Placed("mug", x=0.3)], size=(320, 240))[0]
PICTURE = Image.fromarray(BGR[..., ::-1])
GREY = np.asarray(PICTURE.convert("L"))
# How a camera stores the upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def encoded(picture, kind, **options):
    pillow_heif.register_heif_opener()
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def oriented(array, orientation, kind):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(Image.fromarray(STORED[orientation](array[..., ::-1]).copy()), kind, exif=exif.tobytes())


KINDS = {
    "a.JPG": lambda: encoded(PICTURE, "JPEG", quality=95),
    "progressive.jpeg": lambda: encoded(PICTURE, "JPEG", quality=95, progressive=True),
    "multi.jpg": lambda: encoded(PICTURE, "MPO", save_all=True, append_images=[PICTURE.rotate(90)]),
    "cmyk.jpg": lambda: encoded(PICTURE.convert("CMYK"), "JPEG", quality=95),
    "cmyk.tif": lambda: encoded(PICTURE.convert("CMYK"), "TIFF"),
    "wrong-profile.jpg": lambda: encoded(
        PICTURE.convert("CMYK"),
        "JPEG",
        icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
    ),
    "phone.HEIC": lambda: encoded(PICTURE, "HEIF", quality=80, enc_params={"preset": "ultrafast"}),
    "a.Png": lambda: encoded(PICTURE, "PNG"),
    "16.png": lambda: cv2.imencode(".png", BGR.astype(np.uint16) * 257)[1].tobytes(),
    "16.tiff": lambda: cv2.imencode(".tiff", BGR.astype(np.uint16) * 257)[1].tobytes(),
    "palette.png": lambda: encoded(PICTURE.quantize(256), "PNG"),
    "alpha.png": lambda: encoded(PICTURE.convert("RGBA"), "PNG"),
    "a.webp": lambda: encoded(PICTURE, "WEBP", quality=95),
    "a.TIFF": lambda: encoded(PICTURE, "TIFF", compression="tiff_lzw"),
    "a.bmp": lambda: encoded(PICTURE, "BMP"),
    "misnamed.jpg": lambda: encoded(PICTURE, "PNG"),
    "%03d [杯子] #1.png": lambda: encoded(PICTURE, "PNG"),
    os.fsdecode(b"caf\xe9.png"): lambda: encoded(PICTURE, "PNG"),
}


@pytest.mark.parametrize("name", KINDS, ids=ascii)
def test_every_kind_of_file_gives_the_same_picture(name, tmp_path):
    (tmp_path / name).write_bytes(KINDS[name]())
    (frame,) = open_source(str(tmp_path))
    assert frame.size == (320, 240) and frame.source == str(tmp_path / name)
    assert distance(frame.image, BGR) < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_applied(kind, orientation):
    image, size = load_image(oriented(BGR, orientation, kind), at_least=448)
    assert size == (320, 240) and distance(image, BGR) < 4


def test_a_turned_heic_is_turned_once():
    image, size = load_image(oriented(BGR[:96, :128], 6, "HEIF"))
    assert size == (128, 96) and distance(image, BGR[:96, :128]) < 6


@pytest.mark.parametrize(("orientation", "kind"), [(1, "JPEG"), (6, "JPEG"), (6, "TIFF")])
def test_a_large_photo_comes_small_and_keeps_its_own_size(orientation, kind):
    image, size = load_image(oriented(cv2.resize(BGR, (2560, 1920)), orientation, kind), at_least=240)
    assert size == (2560, 1920) and distance(image, BGR) < 4


@pytest.mark.parametrize(
    "values",
    [GREY, GREY.astype(np.uint16) * 257, GREY.astype(np.uint16) * 16, GREY.astype(np.float32) / 255],
    ids=["8 bits", "16 bits", "12 bits in 16", "float"],
)
def test_grey_of_any_depth(values):
    assert distance(load_image(encoded(Image.fromarray(values), "TIFF"))[0], np.dstack([GREY] * 3)) < 1


def test_colour_under_transparency_never_shows():
    clear = np.dstack([BGR, np.zeros_like(GREY)])
    clear[0, 0, 3] = 255
    palette = Image.new("P", (4, 4))
    for item in (encoded(Image.fromarray(clear), "PNG"), encoded(palette, "PNG", transparency=0), clear):
        assert (load_image(item)[0][1:] == 255).all()


def test_arrays_of_any_layout():
    assert load_image(BGR)[0].tobytes() == BGR.tobytes()
    assert (load_image(BGR[..., ::-1], rgb=True)[0] == BGR).all()
    assert (load_image(np.asfortranarray(BGR))[0] == BGR).all()
    assert (load_image(np.dstack([BGR, 0 * GREY]))[0] == BGR).all()
    assert (load_image(GREY)[0] == GREY[..., None]).all()


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (BGR / 255, "uint8"),
        (BGR.transpose(2, 0, 1), "channels last"),
        (BGR[None], "channels last"),
        (BGR[:0], "channels last"),
        (None, "NoneType"),
        (b"", "not a JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (encoded(PICTURE, "JPEG")[:3000], "damaged"),
        ("nowhere.jpg", "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_input_is_refused_with_its_cause(item, cause):
    with pytest.raises(InputError, match=cause):
        load_image(item)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = encoded(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(LimitError, match="megapixels"):
        load_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "GIF"]), st.integers(0, 400), st.binary(min_size=1, max_size=2)
)
def test_a_damaged_file_gives_a_picture_or_a_clear_error(kind, at, damage):
    data = bytearray(encoded(PICTURE.resize((24, 16)), kind))
    data[at : at + len(damage)] = damage
    try:
        image, size = load_image(bytes(data))
    except InputError as error:
        assert "the image" in str(error)
    else:
        assert image.dtype == np.uint8 and image.shape == (size[1], size[0], 3)


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(PICTURE, "JPEG"))


def test_a_folder_is_read_in_name_order_without_its_junk(tmp_path, caplog):
    fill(tmp_path, "b.jpg", "a.JPG", "more.jpg/c.jpg", "._a.JPG", ".DS_Store", "Thumbs.db", "notes.txt")
    fill(tmp_path, "__MACOSX/a.jpg", ".thumbnails/a.jpg", "@eaDir/a.jpg", "raw.DNG")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [str(path.relative_to(tmp_path)) for path in list_images(tmp_path)] == [
        "a.JPG",
        "b.jpg",
        "more.jpg/c.jpg",
    ]
    assert len(caplog.messages) == 1 and "raw.DNG" in caplog.text


def test_an_unreadable_image_is_named_and_the_rest_are_used(tmp_path, caplog):
    fill(tmp_path, "a.jpg", "c.jpg")
    (tmp_path / "b.jpg").write_text("<html>404</html>")
    assert [os.fspath(frame.source)[-5:] for frame in open_source(str(tmp_path))] == ["a.jpg", "c.jpg"]
    assert "b.jpg" in caplog.text


def test_a_folder_with_nothing_readable_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        open_source(str(tmp_path))
    (tmp_path / "a.jpg").touch()
    (tmp_path / "b.jpg").touch()
    with pytest.raises(InputError, match="None of the images"):
        list(open_source(str(tmp_path)))


def test_class_folders(tmp_path, caplog):
    fill(
        tmp_path, "mug/a.jpg", "mug/monday/b.jpg", "кружка/a.jpg", "loose.jpg", ".git/a.jpg", "bare/notes.txt"
    )
    assert {label: len(paths) for label, paths in class_folders(tmp_path).items()} == {"mug": 2, "кружка": 1}
    assert "loose.jpg" in caplog.text and "bare" in caplog.text
    with pytest.raises(InputError, match="one subfolder"):
        class_folders(tmp_path / "кружка")


def test_files_from_real_cameras_and_editors(shared_data):
    frames = list(open_source(str(shared_data / "formats"), at_least=150))
    assert len(frames) == len(list((shared_data / "formats").iterdir()))
    turned = [frame for frame in frames if "orientation" in frame.source]
    assert all(frame.size == (1200, 1800) and distance(frame.image, turned[0].image) < 4 for frame in turned)
