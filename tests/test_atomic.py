import os
import stat
import subprocess
import sys

import pytest

from ordfit import OrdfitError
from ordfit.runtime.atomic import atomic_write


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


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's names for descriptors")
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd", "link"])
def test_a_descriptor_is_written_where_it_stands(tmp_path, folder, mode):
    with open(tmp_path / "log", mode, buffering=0) as log:
        path = f"{folder}/{log.fileno()}"
        if folder == "link":
            (path := tmp_path / "out.csv").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before ")
        with pytest.raises(KeyboardInterrupt):
            write(path, b"half ", fail=True)
        write(path, b"ours ")
        log.write(b"after")
    assert (tmp_path / "log").read_bytes() == b"before ours after"


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's names for descriptors")
def test_the_log_of_another_process_is_added_to(tmp_path):
    (tmp_path / "log").write_bytes(b"before ")
    with (
        open(tmp_path / "log", "ab") as log,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=log) as other,
    ):
        write(f"/proc/{other.pid}/fd/1", b"ours")
    assert (tmp_path / "log").read_bytes() == b"before ours"


@pytest.mark.skipif(os.name == "nt", reason="POSIX pipes and descriptors")
def test_a_pipe_stays_one_and_a_file_open_for_reading_is_kept(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe, b"ours")
        assert reader.read() == b"ours"
    (tmp_path / "data").write_bytes(b"rows")
    with open(tmp_path / "data") as data, pytest.raises(OrdfitError, match="Cannot write"):
        write(f"/dev/fd/{data.fileno()}", b"ours")
    assert (tmp_path / "data").read_bytes() == b"rows"
