import ast
import copy
import pickle
import warnings
from pathlib import Path
from string import Formatter

import pytest

import ordfit as of
from ordfit.errors import caution, refusal
from ordfit.messages import Message, for_shell


@pytest.mark.parametrize(
    ("message", "python", "shell"),
    [
        (Message("{firth=True} or {of.bayes}"), "firth=True or of.bayes", "--firth or --bayes"),
        (Message("{levels=[...]}, {na=}"), "levels=[...], na=", "--levels ..., --na"),
        (Message("{na=x}", x=[-9, "Don't"]), 'na=[-9, "Don\'t"]', "--na '-9,Don'\"'\"'t'"),
        (Message("{na=x}", x=["a, b", "c]"]), "na=['a, b', 'c]']", "--na '\"a, b\",c]'"),
        (Message("{priors=x}", x={"sd": "t(3)"}), "priors={'sd': 't(3)'}", "--priors 'sd=t(3)'"),
        (Message("{target_accept=0.99}"), "target_accept=0.99", "--target-accept 0.99"),
        (Message("{of.brant(fit)}"), "of.brant(fit)", "Python's of.brant(fit)"),
        (Message("{name}", name="{na=} of.bayes"), "{na=} of.bayes", "{na=} of.bayes"),
    ],
)
def test_options_read_as_flags_and_users_text_stays(message, python, shell):
    assert (message, for_shell(message)) == (python, shell)


def test_a_field_is_private_unless_its_name_says_otherwise():
    remedy = Message("pass {na=listed}", listed=["Ann"])
    message = Message("{name!r} is {x} in {row}: {to}", name="age", x=97, row="row 3", to=remedy)
    assert message == "'age' is 97 in row 3: pass na=['Ann']"
    assert message.shared() == "'age' is ... in some rows: pass na=..."
    assert message.shared().for_shell() == message.for_shell().shared()
    assert "Ann" not in repr(message.shared().segments)
    assert "97" in message.shared(keep=["x"])


def test_the_record_survives_raising_warning_and_pickling():
    error = refusal("{labels}: use {of.bayes}.", code="odd", labels="\x1b")
    with warnings.catch_warnings(record=True) as given:
        warnings.filterwarnings("ignore")
        warnings.filterwarnings("always", ".*use of.bayes", of.OrdfitWarning)
        caution(error.message)
    for raised in (error, pickle.loads(pickle.dumps(error)), copy.deepcopy(given[0].message)):
        assert str(raised) == "\\x1b: use of.bayes."
        assert (raised.message.code, raised.message.fields) == ("odd", {"labels": "\x1b"})
        assert raised.message.shared().for_shell() == "some labels: use --bayes."


def template_calls():
    for path in Path(of.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            called = isinstance(node, ast.Call) and ast.unparse(node.func)
            if called in ("Message", "refusal") and path.name != "errors.py":
                yield f"{path.name}:{node.lineno}", node


def test_every_template_is_literal_and_is_given_its_fields():
    """Text that was formatted into a template would be neither private nor safe from braces."""
    for where, call in template_calls():
        template, given = call.args[0], {keyword.arg for keyword in call.keywords} - {"code"}
        assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(template)), where
        if isinstance(template, ast.Constant) and None not in given:
            keys = {key.split("=")[-1] for _, key, *_ in Formatter().parse(template.value) if key}
            assert given <= keys, where
            Message(template.value, **dict.fromkeys(given, 1))
