import os
from pathlib import Path

import pytest

from triton_katas.errors import KatasError
from triton_katas.plumbing import disk


@pytest.mark.parametrize(
    ("stop", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, KatasError)]
)
def test_a_write_that_is_cut_short_leaves_the_old_file_and_no_other(
    tmp_path, monkeypatch, stop, raised
):
    def half(path, data):
        path.write_text("ne")
        raise stop

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(raised):
        disk.write(tmp_path / "file", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("file")
    disk.write(tmp_path / "link", "é")
    assert (tmp_path / "file").read_bytes() == "é".encode()


@pytest.mark.parametrize("links", [True, False], ids=["hard links", "none"])
def test_a_file_that_appears_at_the_last_moment_is_not_replaced(tmp_path, monkeypatch, links):
    link = os.link

    def forestalled(draft, path):
        if path.name == "taken":
            path.write_text("theirs")
        if not links:
            raise PermissionError
        link(draft, path)

    monkeypatch.setattr(os, "link", forestalled)
    disk.write(tmp_path / "free", "ours", replace=False)
    with pytest.raises(KatasError, match="already exists"):
        disk.write(tmp_path / "taken", "ours", replace=False)
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == {"free": "ours", "taken": "theirs"}
