import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from ordfit.effects.contrasts import adjusted_p, adjusted_tail


@pytest.mark.parametrize("means", [3, 10, 400])
def test_tukeys_adjustment_is_the_studentized_range(means):
    z = np.resize([0.0, 0.3, 1.5, 3.0, 4.5, 6.0], max(6, means * (means - 1) // 2))
    expected = stats.studentized_range.sf(np.sqrt(2) * z[:6], means, np.inf)
    assert_allclose(adjusted_p(2 * stats.norm.sf(z), "tukey", means)[:6], expected, rtol=1e-6)
    critical = stats.studentized_range.isf(0.05, means, np.inf) / np.sqrt(2)
    assert adjusted_tail(0.025, "tukey", means) == pytest.approx(stats.norm.sf(critical))
