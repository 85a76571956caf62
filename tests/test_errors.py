import pickle
import unicodedata

import pandas as pd
import pytest

import ordfit as of
from ordfit.errors import caution, listing
from ordfit.render.tables import Table

DIRECTIONS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
CONTROLS = "".join(c for c in map(chr, range(256)) if unicodedata.category(c) == "Cc") + DIRECTIONS


def controls_in(text):
    return set(str(text)) & set(CONTROLS) - {"\n"}


def test_messages_spell_out_controls_and_keep_their_lines():
    error = of.OrdfitError(f"a{CONTROLS}")
    assert not controls_in(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    assert str(of.OrdfitError("é\x1b[2J\n  next")) == "é\\x1b[2J\n  next"
    assert listing(["a\nb", "c"]) == "a\\nb and c"
    with pytest.warns(of.OrdfitWarning) as given:
        caution(CONTROLS)
    assert not controls_in(given[0].message)


def test_labels_stay_whole_in_a_fit_and_inert_in_what_it_prints():
    label, wine = f"top{CONTROLS}", of.example("wine")
    with pytest.warns(of.OrdfitWarning, match="Nobody chose") as given:
        fit = of.fit("rating ~ temp", wine.astype(str), levels=[*"12345", label])
    assert fit.levels[-1] == label
    for shown in (given[0].message, repr(fit), fit.summary(), of.avg_predictions(fit)):
        assert not controls_in(shown)


def test_documents_keep_the_marks_of_ordinary_hebrew():
    table = Table(pd.DataFrame({"answer": ["כן!\u200f"]}))
    assert "כן!\u200f" in table.to_html()
    assert "כן!\u200f" in table.to_csv()
