"""Three small published data sets, shipped with their credit."""

from dataclasses import dataclass
from importlib.resources import files

import pandas as pd

from ordfit.errors import check_choice


@dataclass(frozen=True)
class _Example:
    credit: str
    response: str
    categories: dict[str, list[str]]
    """The order of the text columns. The first category of a predictor is its reference."""


_EXAMPLES = {
    "wine": _Example(
        "Randall (1989), as distributed in the R package ordinal",
        "rating",
        {"temp": ["cold", "warm"], "contact": ["no", "yes"]},
    ),
    "housing": _Example(
        "Madsen (1976), as distributed in the R package MASS",
        "sat",
        {
            "sat": ["low", "medium", "high"],
            "infl": ["low", "medium", "high"],
            "type": ["tower", "apartment", "atrium", "terrace"],
            "cont": ["low", "high"],
        },
    ),
    "pillok": _Example(
        "General Social Survey, as tabulated by Mize",
        "pillok",
        {"pillok": ["StrDisag", "Disagree", "Agree", "StrAgree"]},
    ),
}


def example(name: str) -> pd.DataFrame:
    """A shipped data set, with its source in `attrs["credit"]`.

    - `"wine"`: the bitterness of wine (`rating`, 1 to 5) by `temp` and `contact`, from nine
      judges. Randall (1989).
    - `"housing"`: tenants' satisfaction (`sat`) by influence, type of housing and contact, as
      counts `n`. Madsen (1976).
    - `"pillok"`: views on birth control for teenagers, as counts `n`. General Social Survey.
    """
    check_choice("example", name, list(_EXAMPLES))
    chosen = _EXAMPLES[name]
    with files(__name__).joinpath(f"{name}.csv").open("rb") as stream:
        frame = pd.read_csv(stream)
    for column, order in chosen.categories.items():
        frame[column] = pd.Categorical(frame[column], order, ordered=column == chosen.response)
    frame.attrs["credit"] = chosen.credit
    return frame
