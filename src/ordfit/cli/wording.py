"""The library's messages, with its options written as flags."""

import ast
import csv
import io
import re
import shlex

from ordfit.messages import spelled_out

_FLAGS = (
    "at|by|catalog|categories|chains|cluster|comparison|contrasts|decimal|draws|encoding|family"
    "|firth|keep|level|levels|link|na|nagq|newdata|nominal|person|priors|q|random|reverse|robust"
    "|sampling_weights|scale|scores|seed|sep|sheet|strata|target_accept|threshold|type|values"
    "|variables|warmup|weights"
)
_PHRASES = {
    "of.bayes": "--bayes",
    "of.fit": "a fit without --bayes",
    "data=True": "--save-data",
    "Pass newdata": "Pass --newdata",
    "pass newdata": "pass --newdata",
    "as with data[": "as in Python with data[",
    "fit.thresholds": "fit.thresholds, in Python",
    "Choose another with response=": "Give the formula's response another",
    "of.avg_comparisons(fit, type='exceedance', comparison='odds_ratio')": (
        "ordfit effects with --type exceedance --comparison odds_ratio"
    ),
    "of.avg_comparisons": "ordfit effects",
}
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_LISTED = rf"\[(?:{_QUOTED}|[^\]'\"])*\]|\{{(?:{_QUOTED}|[^}}'\"])*\}}"
_VALUE = rf"{_QUOTED}|{_LISTED}|True|False|-?\d+(?:\.\d+)?"
# Quoted text and a formula's calls are matched too, so that they stay as the user wrote them.
_OPTION = re.compile(
    rf"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})"
    rf"|(?<![\w.-])(?P<name>{_FLAGS})=(?P<value>{_VALUE})?"
    rf"|(?<!\w)(?:{_QUOTED})|\bscale\([^()]*\)"
)


def as_typed(value: object) -> str:
    """`value` as one word of a shell's command."""
    if isinstance(value, dict):
        value = "=".join(map(str, next(iter(value.items()), ())))
    elif isinstance(value, list):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow("..." if v is ... else v for v in value)
        value = line.getvalue()
    text = str(value)
    if spelled_out(text) == text:
        return shlex.quote(text)
    # Only within $'...' does a shell read a control character from its spelling.
    raw = text.encode(errors="surrogatepass").decode("latin-1")
    spelled = raw.encode("unicode_escape").decode().replace("'", r"\x27")
    return f"$'{spelled}'"


def _flag(match: re.Match[str]) -> str:
    if not match["name"]:
        return _PHRASES.get(match[0], match[0])
    flag = f"--{match['name'].replace('_', '-')}"
    if match["value"] in (None, "True"):
        return flag
    try:
        return f"{flag} {as_typed(ast.literal_eval(match['value']))}"
    except (ValueError, SyntaxError):
        return f"{flag} ..."


def reworded(message: str) -> str:
    """`levels=['low', 'high']` becomes `--levels low,high`, and `firth=True` becomes `--firth`."""
    return _OPTION.sub(_flag, message)
