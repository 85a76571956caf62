import sys
from types import SimpleNamespace

import pytest

from ordfit.runtime import progress as module


@pytest.fixture
def work(monkeypatch):
    """Runs so many steps, each of a second on a clock of its own."""

    def run(steps):
        clock = iter(range(10**6))
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: next(clock)))
        with module.progress("Working", steps) as tick:
            for _ in range(steps):
                tick()

    return run


def test_a_log_gets_a_few_plain_lines(work, capsys):
    work(9)
    assert capsys.readouterr().err == ""
    work(200)
    lines = [f"Working: step {n} of 200 after {n} s\n" for n in (10, 31, 94)]
    assert capsys.readouterr() == ("", "".join(lines))


def test_a_terminal_gets_a_bar_after_two_seconds(work, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    work(2)
    assert capsys.readouterr().err == ""
    work(4)
    assert capsys.readouterr().err.startswith("\rWorking:  75%")


def test_work_goes_on_without_standard_error(work, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", None)
    work(20)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("terminal", [True, False])
def test_slow_work_gets_its_bar_before_the_first_step(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with module.progress("Working", slow=True):
        assert ("Working" in capsys.readouterr().err) == terminal
