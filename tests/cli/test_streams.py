"""Output to streams and to odd names, and what reaches the terminal."""

import io
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import ordfit as of
from ordfit.cli import main
from ordfit.messages import Message

FORMULA = "rating ~ temp"
posix = pytest.mark.skipif(os.name != "posix", reason="POSIX names for descriptors")


@posix
@pytest.mark.parametrize("name", ["stdout", "stderr"])
def test_a_redirected_log_keeps_what_it_held(tmp_path, name):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        command = [sys.executable, "-m", "ordfit", "example", "wine", "-o", f"/dev/{name}"]
        subprocess.run(command, check=True, **{name: log})
    header = ",".join(of.example("wine"))
    assert (tmp_path / "log").read_text().startswith(f"earlier\n{header}\n")


@posix
@pytest.mark.parametrize(
    ("command", "flag", "opening"),
    [
        ("fit", "-o", "Cumulative link"),
        ("fit", "--save", '{"format"'),
        ("effects", "-o", "Average"),
        ("predict", "-o", "P(1)"),
        ("report", "-o", "<!doctype"),
    ],
)
def test_every_command_adds_to_a_stream(wine, tmp_path, command, flag, opening):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        assert main([command, wine, FORMULA, flag, f"/dev/fd/{log.fileno()}"]) == 0
    first, rest = (tmp_path / "log").read_text().split("\n", 1)
    assert first == "earlier"
    assert opening.lower() in rest[:200].lower()


@posix
def test_a_stream_gets_a_sound_word_file_and_csv_without_a_mark(tmp_path):
    data = of.example("wine").astype({"temp": str}).replace({"warm": "tiède"})
    table = of.fit(FORMULA, data).summary()
    with open(tmp_path / "word", "ab") as word, open(tmp_path / "csv", "ab") as csv:
        table.save(f"/dev/fd/{word.fileno()}", "word")
        table.save(f"/dev/fd/{csv.fileno()}", "csv")
    assert zipfile.ZipFile(io.BytesIO((tmp_path / "word").read_bytes())).testzip() is None
    assert (tmp_path / "csv").read_text("utf-8") == table.to_csv()


@posix
def test_a_closed_descriptor_is_refused_before_the_work(capsys):
    assert main(["fit", "absent.csv", FORMULA, "-o", "/dev/fd/987"]) == 1
    assert "is not open" in capsys.readouterr().err


@posix
def test_a_tilde_is_a_home_only_where_there_is_one(wine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert main(["fit", wine, FORMULA, "-o", "~fit.csv", "--save", "~model.json"]) == 0
    assert main(["fit", "~model.json", "-o", "~/again.csv"]) == 0
    assert (tmp_path / "~fit.csv").read_text() == (tmp_path / "home/again.csv").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "temp ~ rating"],
        ["fit", FORMULA],
        ["fit", FORMULA, "--link", "\x1b[2J"],
        ["fit", FORMULA, "--\x1b[2J"],
        ["effects", FORMULA, "--format", "csv"],
        ["predict", FORMULA, "--newdata", "d.parquet"],
    ],
)
def test_no_control_character_reaches_the_terminal(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    data = of.example("wine").astype({"temp": str}).replace({"warm": "warm\x1b[2J\x9b\u202e\x07"})
    data.to_parquet("d.parquet")
    main([arguments[0], "d.parquet", *arguments[1:]])
    shown = "".join(capsys.readouterr())
    assert "\\x1b[2J" in shown
    assert not re.search("[\x1b\x9b\u202e\x07]", shown)


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")
def test_advice_with_a_control_character_can_be_pasted():
    label = "\x1b[2J it's \\ é \x9b\u202e"
    flag = Message("{levels=order}", order=["low", label]).for_shell()
    assert flag.isascii()
    assert flag.isprintable()
    read = subprocess.run(["bash", "-c", f"printf '%s|' {flag}"], capture_output=True).stdout
    assert read.decode() == f"--levels|low,{label}|"
