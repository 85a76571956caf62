import os
import stat

import pytest

from ordfit import OrdfitError
from ordfit.atomic import atomic_write


def write(path, content, fail=False):
    with atomic_write(path) as stream:
        stream.write(content)
        if fail:
            raise KeyboardInterrupt


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.txt"
    write(path, b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, b"new", fail=True)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").write_bytes(b"")
    write(tmp_path / "new", b"")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes and links")
def test_a_private_file_stays_private_behind_its_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write(link, b"new")
    assert link.is_symlink()
    assert real.read_bytes() == b"new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@pytest.mark.parametrize(("name", "words"), [("no/a.txt", "does not exist"), (".", "Cannot write")])
def test_unwritable_paths_are_named(tmp_path, name, words):
    with pytest.raises(OrdfitError, match=words):
        write(tmp_path / name, b"")
