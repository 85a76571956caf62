"""A tiny kernel, in a copy of the package, is run by one process after another."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ordfit

MODULES = {
    "toy_shapes": "from typing import NamedTuple\nclass Pair(NamedTuple):\n  a: int\n  b: int\n",
    "toy_numbers": "STEP = 10\n",
    "toy_limits": "MOST = 100\n",
    "toy_inner": (
        "from ordfit import toy_limits\n"
        "from ordfit.runtime.compiled import inlined\n"
        "from ordfit.toy_numbers import STEP\n"
        "@inlined\n"
        "def inner(x): return x + STEP + toy_limits.MOST + 1000\n"
    ),
    "toy_outer": (
        "from ordfit.runtime.compiled import kernel\n"
        "from ordfit.toy_inner import inner\n"
        "@kernel\n"
        "def outer(pair): return inner(pair.a)\n"
    ),
}
CALL = """
from ordfit.toy_outer import outer
from ordfit.toy_shapes import Pair
{meanwhile}
print(outer(Pair(a=1, b=2)))
"""


class Install:
    def __init__(self, root):
        self.root, self.package = root, root / "ordfit"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(ordfit.__file__).parent, self.package, ignore=ignored)
        for name, text in MODULES.items():
            (self.package / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        file = self.package / f"{name}.py"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def cached(self):
        return sorted(self.root.rglob("*.nb[ic]"))

    def run(self, meanwhile=""):
        """The kernel's result, and what was said about compiling."""
        home = str(self.root / "home")
        settings = {key: value for key, value in os.environ.items() if "NUMBA" not in key}
        done = subprocess.run(
            [sys.executable, "-B", "-c", CALL.format(meanwhile=meanwhile)],
            env=settings | {"PYTHONPATH": str(self.root), "HOME": home, "XDG_CACHE_HOME": home},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout), done.stderr


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    install = Install(tmp_path_factory.mktemp("used"))
    result, said = install.run()
    assert result == 1111
    assert "happens once" in said
    return install


@pytest.fixture
def install(used, tmp_path):
    """An install whose cache is filled."""
    install = Install(tmp_path)
    shutil.copytree(used.package / "__pycache__", install.package / "__pycache__")
    return install


def test_an_edit_beside_the_kernels_compiles_nothing(install):
    install.edit("toy_numbers", "STEP = 10", "STEP = 10\nOTHER = 3")
    install.edit("__init__", "import lazy_loader", "import lazy_loader  # edited")
    assert install.run() == (1111, "")


@pytest.mark.parametrize(
    ("module", "old", "new", "result"),
    [
        ("toy_inner", "1000", "2000", 2111),
        ("toy_numbers", "10", "20", 1121),
        ("toy_limits", "100", "200", 1211),
        ("toy_shapes", "a: int\n  b: int", "b: int\n  a: int", 1111),
    ],
)
def test_an_upgrade_never_runs_the_old_kernel(install, module, old, new, result):
    install.edit(module, old, new)
    assert install.run()[0] == result


def test_an_upgrade_during_a_session_does_not_pass_old_code_for_new(install):
    upgrade = (
        f"from pathlib import Path; file = Path({str(install.package / 'toy_inner.py')!r}); "
        "file.write_text(file.read_text().replace('1000', '2000'))"
    )
    assert install.run(upgrade)[0] == 1111
    assert install.run()[0] == 2111
    assert len(install.cached()) == 2


def test_a_damaged_cache_is_replaced(install):
    for file in install.cached():
        file.write_bytes(file.read_bytes()[:40])
    assert install.run()[0] == 1111
    assert install.run() == (1111, "")


@pytest.mark.skipif(os.name != "posix", reason="the cache's home is set by POSIX variables")
def test_a_read_only_install_compiles_and_goes_on(tmp_path):
    """Modes do not bind root, but nobody can make a folder where a file is."""
    install = Install(tmp_path)
    (install.package / "__pycache__").touch()
    (tmp_path / "home").touch()
    result, said = install.run()
    assert result == 1111
    assert "NUMBA_CACHE_DIR" in said
    assert not install.cached()


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_an_upgrade_on_a_full_disk(install):
    """There is room for the index, and none for the machine code."""
    install.edit("toy_inner", "1000", "2000")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert install.run(full)[0] == 2111
    assert [file.suffix for file in install.cached()] == [".nbi"]
    assert install.run()[0] == 2111
