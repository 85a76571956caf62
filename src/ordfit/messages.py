"""A caution, an error or a note as a record, worded for Python, for the shell and for sharing.

A message is made from a literal template, never an f-string. Its braces hold one of:

    {name!r}, {count:,}    a field, given by keyword. Another message is spliced in whole.
    {firth=True}, {na=}    an option, which the shell writes as a flag: --firth, --na
    {levels=values}        an option whose value is a field
    {of.bayes}             a call, which the shell words as in `_COMMANDS`

Every field is private unless its name is in `PUBLIC`: `Message.shared` replaces it by a stand-in.
"""

import ast
import csv
import io
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from string import Formatter
from typing import LiteralString, NamedTuple

PUBLIC = frozenset({"", "name", "other", "terms", "count", "total", "statistic", "words"})
"""Fields that hold nobody's data: names of columns, models and terms, counts, and our own words."""

_STAND_INS = {
    "row": "some rows",
    "values": "some values",
    "labels": "some labels",
    "cut": "a cut",
    "words_found": "words",
    "detail": "",
    **dict.fromkeys(
        ("text", "saved_text"), "This may quote the data, so only the model's summary shows it."
    ),
}
_COMMANDS = {
    "of.bayes": "--bayes",
    "of.fit": "a fit without --bayes",
    "of.avg_comparisons": "ordfit effects",
    "of.avg_comparisons(fit)": "ordfit effects",
    "of.marginal_means": "ordfit effects --kind means",
    "of.item_parameters": "ordfit items",
    "of.reliability(fit)": "ordfit reliability",
    "of.drop1(fit, random=True)": "ordfit random --kind drop",
    "of.slope_test(fit)": "ordfit random",
    "fit.tidy()": "ordfit fit",
    "data=True": "--save-data",
    "newdata": "--newdata",
}

_LINE_BREAKS = re.compile(r"[\t\n\r\u2028\u2029]+")
# Terminal controls, overrides of the writing direction, and what XML or UTF-8 cannot hold.
_CONTROLS = r"\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
DIRECTION_MARKS = "\u061c\u200e\u200f"
"""Part of ordinary Arabic and Hebrew text, and so kept in documents."""
_IN_LABELS, _IN_MESSAGES = (re.compile(f"[{_CONTROLS}{more}]") for more in ("", DIRECTION_MARKS))


def _spelling(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def printable(text: str) -> str:
    """`text` on one line, with its control characters spelled out."""
    return _IN_LABELS.sub(_spelling, _LINE_BREAKS.sub(" ", text))


def spelled_out(message: str) -> str:
    """`message` with its lines, and with every other control character spelled out."""
    return _IN_MESSAGES.sub(_spelling, message)


def shell_word(value: object) -> str:
    """`value` as one word of a shell's command: a list as `a,b`, and a dict as `key=value`."""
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


class Segment(NamedTuple):
    """A stretch of a message in its two wordings, with the name of the field that it shows."""

    python: str
    shell: str
    field: str = ""


class Message(str):
    """Text for Python that also knows its `code`, its fields and its other wordings."""

    code: str
    segments: tuple[Segment, ...]

    def __new__(cls, template: LiteralString, /, code: str = "", **fields: object) -> "Message":
        return cls.from_segments(_fill(template, fields), code)

    @classmethod
    def from_segments(cls, segments: Iterable[Segment], code: str = "") -> "Message":
        segments = tuple(segments)
        message = str.__new__(cls, "".join(segment.python for segment in segments))
        message.code, message.segments = code, segments
        return message

    @classmethod
    def worded(cls, python: str, shell: str | None = None) -> "Message":
        """Text that quotes no data, with another wording for the `shell` if it needs one."""
        return cls.from_segments([Segment(python, python if shell is None else shell)])

    def __reduce__(self) -> tuple[Callable[..., "Message"], tuple[object, ...]]:
        return Message.from_segments, (self.segments, self.code)

    @property
    def fields(self) -> dict[str, str]:
        """Each field's text, by its name."""
        return {segment.field: segment.python for segment in self.segments if segment.field}

    def then(self, *rest: str, code: str = "") -> "Message":
        """The message followed by others, or by plain text that quotes no data."""
        more = (text if isinstance(text, Message) else self.worded(text) for text in rest)
        segments = [segment for message in (self, *more) for segment in message.segments]
        return self.from_segments(segments, code or self.code)

    def for_shell(self) -> "Message":
        """The message with flags and commands in place of options and calls."""
        return self.from_segments(
            (segment._replace(python=segment.shell) for segment in self.segments), self.code
        )

    def shared(self, keep: Collection[str] = ()) -> "Message":
        """The message with a stand-in for each private field, except those named in `keep`."""

        def withheld(segment: Segment) -> Segment:
            stand_in = _STAND_INS.get(segment.field, "...")
            return Segment(stand_in, stand_in)

        public = PUBLIC.union(keep)
        return self.from_segments(
            (
                segment if segment.field in public else withheld(segment)
                for segment in self.segments
            ),
            self.code,
        )


def as_option(name: str) -> Message:
    """The option called `name`, as a field: `name=` in Python, and `--name` in the shell."""
    return Message.from_segments(_option(f"{name}=", {}))


def for_shell(text: str) -> str:
    """`text` as the command line words it. Plain text is the same everywhere."""
    return text.for_shell() if isinstance(text, Message) else text


def code_of(text: str) -> str:
    """The code of a message, or nothing for plain text."""
    return text.code if isinstance(text, Message) else ""


def as_caution(text: str) -> Message:
    """A caution as a record. Plain text does not say what it quotes, so all of it is private."""
    return text if isinstance(text, Message) else Message("{text}", text=text)


def _fill(template: str, fields: Mapping[str, object]) -> Iterator[Segment]:
    formatter = Formatter()
    for text, key, spec, conversion in formatter.parse(template):
        if text:
            yield Segment(text, text)
        if key is None:
            continue
        if key in _COMMANDS or key.startswith(("of.", "fit.")):
            yield Segment(key, _COMMANDS.get(key, f"Python's {key}"))
        elif "=" in key:
            yield from _option(key, fields)
        elif isinstance(value := fields[key], Message):
            yield from value.segments
        else:
            shown = format(formatter.convert_field(value, conversion), spec or "")
            yield Segment(shown, shown, key)


def _option(key: str, fields: Mapping[str, object]) -> Iterator[Segment]:
    name, _, given = key.partition("=")
    flag = f"--{name.replace('_', '-')}"
    if given in fields:
        yield Segment(f"{name}=", f"{flag} ")
        value = fields[given]
        if isinstance(value, list):
            value = [int(v) if isinstance(v, float) and v.is_integer() else v for v in value]
        yield Segment(repr(value), shell_word(value), given)
    elif given in ("", "True"):
        yield Segment(key, flag)
    else:
        yield Segment(key, f"{flag} {shell_word(ast.literal_eval(given))}")
