import contextlib
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge.errors import InputError
from lsne_edge.labels import clean_label, find_label, numbered_apart, read_labels


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(max_size=120))
def test_a_label_is_refused_or_tidied_once_and_for_all(text):
    with contextlib.suppress(InputError):
        label = clean_label(text)
        assert clean_label(label) == label == find_label(text, ["other \x00", label])
        assert label.encode().decode().splitlines() == [label]


@pytest.mark.parametrize(
    "typed", ["café mug", "CAFÉ  MUG ", "\ufeffCafé\u00a0mug", unicodedata.normalize("NFD", "café mug")]
)
def test_spellings_of_one_name_find_one_class(typed):
    assert find_label(typed, ["ball", "Café mug"]) == "Café mug"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_label_files_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "labels.txt"
    path.write_bytes("tench, Tinca tinca\r\n 茶碗 \r\n\r\n".encode(encoding))
    assert read_labels(path) == ["tench, Tinca tinca", "茶碗"]


def test_a_name_as_long_as_imagenets_longest_is_read(tmp_path):
    name = "n02268443 " + "x" * 121
    (tmp_path / "labels.txt").write_text(name)
    assert read_labels(tmp_path / "labels.txt") == [name]


def test_a_label_file_in_a_legacy_encoding_says_how_to_save_it(tmp_path):
    (tmp_path / "labels.txt").write_bytes("café\n".encode("cp1252"))
    with pytest.raises(InputError, match="Save it again as UTF-8"):
        read_labels(tmp_path / "labels.txt")


def test_repeated_names_of_a_network_stay_apart():
    assert numbered_apart(["crane", "mug", "Crane"]) == ["crane (0)", "mug", "Crane (2)"]
