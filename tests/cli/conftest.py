import pytest


@pytest.fixture
def slides(tmp_path):
    return tmp_path / "slides"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
