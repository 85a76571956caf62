from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.messages import Message
from ordfit.reporting.privacy import shareable


@pytest.mark.parametrize("caution", ["Ann is 97.", Message("{who} is {age}.", who="Ann", age=97)])
def test_a_caution_that_does_not_say_how_it_is_shared_is_withheld(caution, tmp_path):
    fit = replace(of.fit("rating ~ temp", of.example("wine")), cautions=(caution,))
    fit.save(tmp_path / "fit.json")
    for (shown,) in (shareable(fit).cautions, of.load(tmp_path / "fit.json").cautions):
        assert "Ann" not in repr(shown.segments)
        assert "97" not in repr(shown.segments)


def test_a_cut_between_measurements_is_not_named():
    y = np.repeat([1.25, 2.75, 7.5, 19.125], [12, 12, 3, 12])
    data = pd.DataFrame({"y": y, "x": np.where(y > 2, np.arange(39) % 2, 0)})
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ 1", data, nominal="~ x")
    assert any("1.25|2.75" in caution for caution in fit.cautions)
    shared = shareable(fit).cautions
    assert [caution.code for caution in shared] == [caution.code for caution in fit.cautions]
    assert not any("2.75" in caution for caution in shared)


def test_a_saved_caution_keeps_its_code_and_its_flags(tmp_path):
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("rating ~ 1", of.example("wine"), nominal="~ temp")
    fit.save(tmp_path / "fit.json")
    (caution,) = of.load(tmp_path / "fit.json").cautions
    assert (caution, caution.code) == (fit.cautions[0], "separation")
    assert "use --firth" in caution.for_shell()
