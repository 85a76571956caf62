import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordfit import OrdfitError
from ordfit.formulas import Term, build_design, parse_formula, quote


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("y~1", "y ~ 1"),
        ("ordered(y) ~ a*b", "y ~ a + b + a:b"),
        ("y ~ -1 + a", "y ~ 0 + a"),
        ("y ~ a - 1 + 1", "y ~ a"),
        ("y ~ a:b + b:a + text.id", "y ~ text.id + a:b"),
        ("`my y` ~ `a b`:I(x**2)", "`my y` ~ `a b`:I(x^2)"),
        ("y ~ offset(log(n)) + größe + उम्र", "y ~ größe + उम्र + offset(log(n))"),
        ("y ~ (1|a/b/c)", "y ~ (1 | a) + (1 | a:b) + (1 | a:b:c)"),
        ("y ~ (x||g) + (0+x|factor(h))", "y ~ (1 + x || g) + (0 + x | h)"),
        ("y ~ (x - 1|g) + (1|g) + (1|g)", "y ~ (0 + x | g) + (1 | g)"),
        ("y ~ . - b + (1|g)", "y ~ a + `c d` + (1 | g)"),
        ("~ poly(x,2,raw=T)\n + a", "~ poly(x, 2, raw = TRUE) + a"),
    ],
)
def test_expands_and_prints(text, expanded):
    formula = parse_formula(text, ["y", "a", "b", "c d", "g"])
    assert str(formula) == expanded
    assert parse_formula(expanded) == formula


def test_adds_and_drops_terms():
    formula = parse_formula("y ~ a * b + x + offset(o) + (1 | g)")
    assert [term.label for term in formula.droppable()] == ["x", "a:b"]
    assert str(formula.drop(Term(("b", "a"))).drop("(1 | g) + offset(o)")) == "y ~ a + b + x"
    assert str(formula.add("z + (1 | h)")) == (
        "y ~ a + b + x + z + a:b + offset(o) + (1 | g) + (1 | h)"
    )
    with pytest.raises(OrdfitError, match="has no term q"):
        formula.drop("q")


@pytest.mark.parametrize(
    ("text", "message", "marked"),
    [
        ("y ~ a + (b", "never closed", "("),
        ("y ~ a b", "backticks", "b"),
        ("y ~ a + * b", r"cannot have '\*'", "*"),
        ("y ~ a + 1 | g", "brackets around", "|"),
        ("y ~ a:(1 | g)", "cannot interact", "("),
        ("y ~ x + x^2", r"I\(x\^2\)", "2"),
        ("y ~ x > 2", r"inside I\(\)", ">"),
        ("y ~ 2 * x", "not a term", "2"),
        ("y ~ 'a'", "backticks, not quotes", "'"),
        ("y ~ np.log(x)", "Did you mean 'log'", "n"),
        ("y ~ I(__import__('os'))", "cannot call __import__", "_"),
        ("y ~ poly(x, degre = 2)", "Did you mean 'degree'", "p"),
        ("y ~ sqrt(x, 2)", r"must be sqrt\(x\)", "s"),
        ("log(y) ~ x", "one column", "l"),
        ("y ~ (0 | g)", "no effects", "|"),
        ("y ~ (1 | 1)", "grouping column", "|"),
        ("y ~ a ~ b", "only one ~", "b"),
        ("y ~ data$x", r"cannot have '\$'", "$"),
    ],
)
def test_errors_mark_the_token(text, message, marked):
    with pytest.raises(OrdfitError, match=message) as caught:
        parse_formula(text)
    *_, line, mark = str(caught.value).splitlines()
    assert line[mark.index("^")] == marked


@pytest.mark.parametrize(
    "right",
    [
        "(" + "+".join(f"x{j}" for j in range(40)) + ")^30",
        "*".join(f"x{j}" for j in range(40)),
        "(" * 500 + "x" + ")" * 500,
        "-" * 5000 + "x",
        "I(" + "x^" * 5000 + "x)",
        "I" + "(" * 49 + "x" + "^2%%2*2+1>0&1|1)" * 49,
        "x + " * 30_000 + "x",
    ],
    ids=lambda text: text[:12],
)
def test_refuses_past_the_limits(right):
    with pytest.raises(OrdfitError, match=r"limit|deep"):
        parse_formula(f"y ~ {right}")


def test_takes_thousands_of_terms():
    assert len(parse_formula("y ~ " + "+".join(f"x{j}" for j in range(4000))).terms) == 4000


@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse_formula(f"y ~ {quote(name)}").terms[0].variables == (name,)


CALLS = ["I", "log", "scale", "factor", "poly", "bs", "ns", "offset", "mean", "c", "relevel"]
CALLS += ["ifelse", "round", "pmin"]
SIGNS = ["+", "-", "*", "/", ":", "^", "|", "||", "%in%", "==", ">", "&", ",", "~"]
PIECES = st.recursive(
    st.sampled_from(["x", "a", "flag", "0", "1", "2", "1e300", ".", "'p'", "TRUE"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(SIGNS), inner)
        | st.builds("{}({})".format, st.sampled_from([*CALLS, "", "-", "!"]), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(CALLS), inner, inner)
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(PIECES)
def test_any_formula_builds_or_is_refused_clearly(right):
    data = {"y": [1, 2, 3] * 2, "x": range(6), "a": list("pq") * 3, "flag": [True, False] * 3}
    with contextlib.suppress(OrdfitError):
        design = build_design(f"y ~ {right}", data)
        assert design.matrices.location.shape == (len(design.blueprint.location.columns), 6)
        assert (design.blueprint.encode(data).location == design.matrices.location).all()
