from concurrent.futures import ThreadPoolExecutor

import pytest

from triton_katas import catalog
from triton_katas.site import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_result_is_kept_by_its_inputs():
    assert cache.cached("kind", ["a", 1], lambda: (1, 2)) == [1, 2]
    assert cache.cached("kind", ["a", 1], lambda: "computed again") == [1, 2]
    assert cache.cached("kind", ["a1"], lambda: "other inputs") == "other inputs"
    assert cache.cached("other", ["a", 1], lambda: "other kind") == "other kind"


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b"\xff" + b])
def test_a_damaged_entry_is_computed_again(folder, damage):
    cache.cached("kind", [], lambda: 1234)
    (entry,) = folder.glob("kind/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("kind", [], lambda: 1234) == 1234
    assert cache.cached("kind", [], lambda: "computed again") == 1234


def test_a_failure_is_not_kept():
    with pytest.raises(ZeroDivisionError):
        cache.cached("kind", [], lambda: 1 / 0)
    assert cache.cached("kind", [], lambda: 1) == 1


def test_writers_may_race(folder):
    value = list(range(20_000))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: cache.cached("kind", [], lambda: value), range(16)))
    assert results == [value] * 16
    assert len(list(folder.glob("kind/*"))) == 1


def test_a_folder_that_cannot_be_written_does_not_fail(folder):
    folder.write_text("a file in the way")
    assert cache.cached("kind", [], lambda: 1) == 1


def test_an_installed_package_uses_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv(cache.FOLDER_VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(catalog, "root", lambda: cache._PACKAGE / "_content")
    assert cache.folder() == tmp_path / "triton-katas"


def test_the_code_key_follows_the_named_modules():
    assert cache.code_key("spec") == cache.code_key("triton_katas.spec")
    assert cache.code_key("spec") != cache.code_key("spec", "site.cache")
    with pytest.raises(ValueError, match="no module 'sepc'"):
        cache.code_key("sepc")
