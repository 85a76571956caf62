import ctypes
import threading

import numba
import numpy as np
import pytest
from scipy.linalg import lapack
from threadpoolctl import threadpool_info, threadpool_limits

import ordfit as of
from ordfit.core.dense import cholesky_in_place
from ordfit.runtime.threads import fill_in_threads, in_threads, serial_blas, thread_count


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(4, "blas"):
        if blas_threads() != {4}:
            pytest.skip("needs a BLAS whose threads can be set")
        yield


@pytest.mark.parametrize("own", [None, "4"])
@pytest.mark.parametrize("limit", [1, 2, 4])
def test_a_large_factorisation_gets_the_threads_that_blas_had(monkeypatch, limit, own):
    if own:
        monkeypatch.setenv("NUMBA_NUM_THREADS", own)
    seen = []
    monkeypatch.setattr(lapack, "dpotrf", lambda *_, **__: (seen.append(blas_threads()), 0))
    with threadpool_limits(limit):
        with serial_blas(), serial_blas():
            cholesky_in_place(np.eye(600))
            assert thread_count() == (4 if own else limit)
        assert seen == [{limit}]
        assert blas_threads() == {limit}


@pytest.mark.parametrize(
    ("value", "count"), [("1", 1), ("2,1", 2), ("64", 4), ("", 4), ("0", 4), ("many", 4)]
)
def test_the_limit_on_openmp_holds_for_our_threads(monkeypatch, value, count):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == count


def test_a_limit_holds_after_work_without_one():
    def workers():
        return set(in_threads(lambda _: threading.get_ident(), range(200)))

    assert threading.get_ident() not in workers()
    with threadpool_limits(2):
        assert len(workers()) <= 2
    with threadpool_limits(1):
        assert workers() == {threading.get_ident()}


@pytest.mark.parametrize("count", [0, 1, 3, 4, 9])
@pytest.mark.parametrize("worthwhile", [True, False])
def test_each_item_is_filled_once(count, worthwhile):
    seen = []
    fill_in_threads(seen.append, range(count), worthwhile)
    assert sorted(seen) == list(range(count))


def test_a_sampler_leaves_no_thread_state_behind():
    pytest.importorskip("nutpie")
    following = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    head = following(("PyInterpreterState_ThreadHead", ctypes.pythonapi))
    after = following(("PyThreadState_Next", ctypes.pythonapi))
    interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))

    def foreign_states():
        count, state = 0, head(interpreter())
        while state:
            count, state = count + 1, after(state)
        return count - threading.active_count()

    before = foreign_states()
    of.bayes("rating ~ temp", of.example("wine"), seed=1)
    assert foreign_states() == before
