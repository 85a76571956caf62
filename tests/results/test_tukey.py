import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ordfit.results import adjustment
from ordfit.results.adjustment import adjusted_p, adjusted_tail


@pytest.mark.parametrize("means", [3, 10, 400])
def test_tukeys_adjustment_is_the_studentized_range(means):
    pairs = means * (means - 1) // 2
    z = np.resize([1.5, 3.0, 6.0, 0.0, 0.3, 4.5], pairs)
    expected = stats.studentized_range.sf(np.sqrt(2) * z[:6], means, np.inf)
    assert_allclose(adjusted_p(2 * stats.norm.sf(z), "tukey")[:6], expected, rtol=1e-6)
    critical = stats.studentized_range.isf(0.05, means, np.inf) / np.sqrt(2)
    assert adjusted_tail(0.025, "tukey", pairs) == pytest.approx(stats.norm.sf(critical))


def test_thousands_of_pairs_get_the_same_tails():
    z = np.append(np.linspace(0, 36, 4949), np.nan)
    found = adjustment._range_tails(z, 100)
    np.testing.assert_allclose(found[::7], adjustment._range_tail(z[::7], 100), rtol=1e-8)
