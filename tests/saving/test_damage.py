import base64
import copy
import json
import pickle
from contextlib import suppress

import numpy as np
import pytest

import ordfit as of
from ordfit.saving import envelope


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: b"y,x\n1,2\n", "not a saved ordfit model.*of.read"),
        (lambda text: b'{"format": "other", "version": 1}', "not a saved ordfit model"),
        (lambda text: pickle.dumps({"format": "ordfit-model"}), "not a saved ordfit model"),
        (lambda text: text[: len(text) // 2], "damaged.*cut short"),
        (lambda text: text[:30], "damaged.*cut short"),
        (lambda text: text.replace(b'"logit"', b'"probit"'), "damaged.*checksum"),
        (lambda text: text.replace(b'"version": 2', b'"version": 3'), "newer.*version 3.*upgrade"),
        (lambda text: text.replace(b'"version": 2', b'"version": "x"'), "damaged.*version"),
        (lambda text: text.replace(b'"content": ', b'"content": ' + b"[" * 10**5), "damaged"),
    ],
)
def test_a_spoilt_file_is_named_for_what_it_is(fits, path, spoil, message):
    fits("plain").save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(of.OrdfitError, match=message):
        of.load(path)


def test_bad_paths(fits, tmp_path):
    for path, message in [(tmp_path / "no.json", "Cannot read"), (tmp_path, "Cannot"), (3, "name")]:
        with pytest.raises(of.OrdfitError, match=message):
            of.load(path)
    with pytest.raises(of.OrdfitError, match="does not exist"):
        fits("plain").save(tmp_path / "no" / "model.json")


def test_indenting_and_windows_line_ends_do_no_harm(fits, path):
    fits("plain").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), newline="\r\n")
    assert of.load(path).loglik == fits("plain").loglik


def places(value, here=()):
    """The path to every value, and to the first item of every list."""
    yield here
    if isinstance(value, dict) and "base64" not in value:
        for key, item in value.items():
            yield from places(item, (*here, key))
    elif isinstance(value, list) and value:
        yield from places(value[0], (*here, 0))


def at(content, place):
    for key in place:
        content = content[key]
    return content


def rewrite(path, content, place, value):
    """As a faulty writer would: with a valid checksum."""
    changed = copy.deepcopy(content)
    at(changed, place[:-1])[place[-1]] = value
    envelope.write(path, changed)


def resized(stored, change):
    values = np.frombuffer(base64.b64decode(stored["base64"]), stored["dtype"])
    values = change(values.reshape(stored["shape"], order=stored["order"]))
    text = base64.b64encode(values.tobytes()).decode()
    return stored | {"shape": values.shape, "order": "C", "base64": text}


@pytest.mark.parametrize("name", ["survey", "nested", "continuous", "bootstrap", "bayes"])
def test_an_array_of_the_wrong_length_is_refused(fits, path, name):
    fits(name).save(path, data=True)
    content = envelope.read(path)[1]
    arrays = [p for p in places(content) if isinstance(at(content, p), dict)]
    arrays = [p for p in arrays if at(content, p).get("base64")]
    assert len(arrays) > 5
    for place in arrays:
        rewrite(path, content, place, resized(at(content, place), lambda values: values[:-1]))
        with pytest.raises(of.OrdfitError, match="damaged"):
            of.load(path)


@pytest.mark.parametrize("name", ["transforms", "nested"])
def test_any_other_value_is_refused_or_gives_a_working_model(fits, path, study, name):
    fits(name).save(path)
    content, refused = envelope.read(path)[1], 0
    for place in list(places(content))[1:]:
        for value in (None, 10**6, "x", [], {}):
            rewrite(path, content, place, value)
            try:
                loaded = of.load(path)
            except of.OrdfitError:
                refused += 1
                continue
            with suppress(of.OrdfitError), np.errstate(all="ignore"):
                loaded.predict(study.iloc[1:3])
    assert refused > 300


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("kind",), "collections:OrderedDict", "unknown name"),
        (("form", "blueprint", "offsets"), ["eval(x)"], "eval"),
        (("form", "blueprint", "constants"), {}, "lacks its constants"),
        (("estimability", "dtype"), "object", "unknown name"),
        (("estimability", "shape"), [10**15], "values for the shape"),
        (("parameters",), [0.5], "parameters has the wrong shape"),
    ],
)
def test_a_file_chooses_no_code_and_no_size(fits, path, place, value, message):
    fits("transforms").save(path)
    rewrite(path, envelope.read(path)[1], ("fit", *place), value)
    with pytest.raises(of.OrdfitError, match=f"damaged.*{message}"):
        of.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_does_no_harm(fits, path, encoding):
    fits("plain").save(path)
    text = "\ufeff" + path.read_text()
    path.write_text(text, encoding)
    assert of.load(path).tidy().equals(fits("plain").tidy())
    path.write_text(text.replace('"version": 2', '"version": 3'), encoding)
    with pytest.raises(of.OrdfitError, match="newer"):
        of.load(path)
