import pytest

from ordfit import OrdfitError
from ordfit.cli.options import Reading, missing_values


@pytest.mark.parametrize(
    ("flags", "found"),
    [
        (["kids=9"], {"": [], "kids": ["9"]}),
        (["-999,kids=8,9,age=-1"], {"": ["-999"], "kids": ["8", "9"], "age": ["-1"]}),
        (["kids=8,9", "No, never"], {"": ["No, never"], "kids": ["8", "9"]}),
        (["9 = Refused", ">=99", "=a=b"], {"": ["9 = Refused", ">=99", "a=b"]}),
    ],
)
def test_values_go_to_their_columns(flags, found):
    assert missing_values(flags) == found


def test_a_code_is_missing_in_its_column_only(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("y,kids\n9,9\n-1,2\n")
    data = Reading(na=["-1", "kids=9"]).read(path, "y")
    assert data.fillna(0).to_numpy().tolist() == [[9, 0], [0, 2]]
    with pytest.raises(OrdfitError, match="Did you mean 'kids'"):
        Reading(na=["kid=9"]).read(path, "y")
    new = Reading(na=["kids=9", "answer=8"]).read(path, "answer", second=True)
    assert new["kids"].isna().tolist() == [True, False]
