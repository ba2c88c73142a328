import pytest

from napari_patcher.errors import SettingError
from napari_patcher.numbers import parse_number, parse_numbers


@pytest.mark.parametrize(
    ("text", "number"), [("112,5", 112.5), (" 112.5 ", 112.5), ("0,250", 0.25), ("1.200", 1.2)]
)
def test_a_typed_number_is_the_same_alone_and_as_a_list(text, number):
    assert (parse_number(text, "it"),) == parse_numbers(text, "it") == (number,)


@pytest.mark.parametrize(
    ("text", "count", "numbers"),
    [
        ("96,192", None, (96, 192)),
        ("64, 112.5, 256", None, (64, 112.5, 256)),
        ("64; 112,5", None, (64, 112.5)),
        ("64; 112,25", None, (64, 112.25)),
        ("", None, ()),
        ("80,15,5", 3, (80, 15, 5)),
        ("70% / 15% / 15%", 3, (70, 15, 15)),
        ("0,7 0,15 0,15", 3, (0.7, 0.15, 0.15)),
    ],
)
def test_lists(text, count, numbers):
    assert parse_numbers(text, "it", count) == numbers


@pytest.mark.parametrize("text", ["1,200", "abc", "", "nan", "1e999", "0.5 µm"])
def test_an_unclear_number_is_named(text):
    with pytest.raises(SettingError, match="The scale"):
        parse_number(text, "The scale")


@pytest.mark.parametrize(
    ("text", "count"), [("64,112,5", None), ("32,64, 128", None), ("70,30", 3), ("a,b", None)]
)
def test_an_unclear_list_is_named(text, count):
    with pytest.raises(SettingError, match="Sizes"):
        parse_numbers(text, "Sizes", count)
