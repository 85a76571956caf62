"""The option `labels`: other words for variables and levels, wherever they are written."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ordfit.data.labels import label, operand
from ordfit.errors import OrdfitError, refusal, suggestion

Given = Mapping[Any, Any]
"""`{"age": "Age"}`, `{"temp": {"warm": "Warm"}}`, `{"temp[warm]": "Warm"}` or `{1: "Never"}`."""

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_JOINTS = re.compile(r"((sd|corr|scale)\(|Expected |[:)]|, | [|@] )*")
_UNKNOWN_COLUMN = r"[\w.]+(?:\[[^]]*\])?"
MOST_LEVELS = 2000
"""Cuts and contrasts are not searched for the values of a variable that has more."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The names that a model's tables and figures are made of."""

    response: str = ""
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Those of the response, the predictors and the grouping columns. Numbers have none."""
    columns: Mapping[str, tuple[str, str, str]] = field(default_factory=dict)
    """For each factor of a coefficient's name, such as `factor(x)[b]`: its stem `factor(x)`, the
    variable `x` if the stem stands for just that, and the ending `b`."""
    items: str = ""
    """The factor whose levels have thresholds of their own."""
    wording: Mapping[str, str] = field(default_factory=dict)
    """What the data's file calls its columns."""
    references: Mapping[str, str] = field(default_factory=dict)
    """For a coefficient under treatment contrasts, the name that its reference would have."""

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        levels = {
            name: list(dict.fromkeys([*self.levels.get(name, ()), *other.levels.get(name, ())]))
            for name in {**self.levels, **other.levels}
        }
        return Vocabulary(
            self.response or other.response,
            levels,
            {**self.columns, **other.columns},
            self.items or other.items,
            {**other.wording, **self.wording},
            {**other.references, **self.references},
        )


def _any_of(texts: Iterable[str]) -> str:
    """A pattern for the longest of `texts` that fits."""
    return "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True))) or "(?!)"


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.])(?:{pattern})(?![\w.])")


def _text(key: object, words: object) -> str:
    if words is None or (isinstance(words, Iterable) and not isinstance(words, str)):
        raise OrdfitError(
            f"The label for {key!r} must be text, a dict of its levels' labels, or the two as a "
            f"pair, not {words!r}."
        )
    return label(words)


class Labels:
    """The user's words for what `known` holds, and for any other text that is passed through.

    With `wording`, a variable that has no label goes by what its file calls it.
    """

    def __init__(
        self, given: object = None, known: Vocabulary | None = None, wording: bool = False
    ) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise OrdfitError(f"labels must be a dict like {{'age': 'Age'}}, not {given!r}.")
        self.known = known or Vocabulary()
        self._defaults = self.known.wording if wording else {}
        self._words: dict[str, str] = {}
        self._nested: dict[str, str] = {}
        self._typeset = False
        self._asked: set[str] = set()
        for key, words in (given or {}).items():
            paired = isinstance(words, tuple | list) and len(words) == 2
            if paired and isinstance(words[1], Mapping):
                self._words[label(key)], words = _text(key, words[0]), words[1]
            if isinstance(words, Mapping):
                own = {f"{label(key)}[{label(n)}]": _text(n, text) for n, text in words.items()}
                self._nested |= own
            else:
                self._words[label(key)] = _text(key, words)

    def __bool__(self) -> bool:
        return bool(self._words or self._nested or self._defaults or self._typeset)

    def typeset(self) -> "Labels":
        """The same, but with every term set as a labelled one is: `a [yes] × b`."""
        other = copy.copy(self)
        other._typeset = True
        return other

    def _find(self, key: str) -> str | None:
        self._asked.add(key)
        return self._words.get(key, self._nested.get(key))

    def variable(self, name: object) -> str:
        """The label of a variable, or of any other text as a whole."""
        found = self._find(text := label(name))
        return self._defaults.get(text, text) if found is None else found

    def level(self, name: str, value: object) -> str:
        """The label of one value of the variable `name`."""
        text, levels = label(value), self.known.levels
        spellings = (text, text.upper()) if text in ("True", "False") else (text,)
        for spelling in spellings:
            if (found := self._find(f"{name}[{spelling}]")) is not None:
                return found
        # {1: "Never"} is meant for an answer, and not for a count of 1.
        foreign = name in levels and not levels[name] and text in self._all_levels
        found = None if foreign or text in levels else self._find(text)
        return text if found is None else found

    @cached_property
    def _all_levels(self) -> set[str]:
        return {level for own in self.known.levels.values() for level in own}

    def _any_level(self, text: str) -> str:
        """The label of a value whose variable is not told. The response has the first claim."""
        levels, response = self.known.levels, self.known.response
        owners = [name for name, own in levels.items() if text in own]
        found = {self.level(n, text) for n in ([response] if response in owners else owners)}
        return found.pop() if len(found) == 1 else self.variable(text)

    def _levels_pattern(self, name: str) -> str:
        own = self.known.levels.get(name, ())
        return _any_of(own) if 0 < len(own) <= MOST_LEVELS else _NUMBER

    def contrast(self, text: str, names: Sequence[str]) -> str:
        """A contrast such as `b - a` or `a no - b yes`, whose sides give values of `names`."""
        if not self or text in self._words:
            return self.variable(text)
        patterns = [_whole(self._levels_pattern(name)) for name in names]
        pieces: list[str] = []
        place = turn = 0
        while names and (match := patterns[turn].search(text, place)):
            step = text[: match.start()] == "+"
            words = match[0] if step else self.level(names[turn], match[0])
            enclosed = text[match.start() - 1 : match.start()] == "("
            if words != match[0] != text and not enclosed:
                words = operand(words)
            pieces += [text[place : match.start()], words]
            place, turn = match.end(), (turn + 1) % len(names)
        return "".join(pieces) + text[place:]

    @cached_property
    def _pieces(self) -> re.Pattern[str]:
        known = self.known
        answer, item = self._levels_pattern(known.response), known.levels.get(known.items, ())
        names = _any_of([*known.columns, *known.levels, "Intercept"])
        if not known.levels:
            names = rf"(?:{_any_of(self._words)})(?:\[[^]]*\])?|{_UNKNOWN_COLUMN}"
        cut = rf"(?:(?P<item>{_any_of(item)}): )?(?P<low>{answer})\|(?P<high>{answer})"
        return _whole(f"{cut}|{names}")

    def stem(self, stem: str) -> str:
        """An expression of the formula, such as `log(age)`. `factor(x)` goes by the label of x."""
        if (found := self._find(stem)) is not None:
            return found
        name = self.known.columns.get(stem, ("", "", ""))[1]
        if name:
            return stem if self.variable(name) == name else self.variable(name)
        names = _whole(f"`(?:{_any_of(self.known.levels)})`|{_any_of(self.known.levels)}")
        return names.sub(
            lambda m: m[0] if stem[m.end() :][:1] == "(" else self.variable(m[0].strip("`")), stem
        )

    def ending(self, name: str, ending: str) -> str:
        """What stands in a coefficient's brackets: a level, `S.level` or a step `b - a`."""
        levels = self.known.levels.get(name, ())
        if ending in ("TRUE", "FALSE") and ending not in levels:
            words = self.level(name, ending.title())
            return ending if words == ending.title() else words
        if ending in levels or not levels:
            return self.level(name, ending)
        if ending[1:2] == "." and ending[2:] in levels:
            return ending[:2] + self.level(name, ending[2:])
        return self.contrast(ending, [name])

    def own_level(self, column: str) -> str:
        """The level alone, of a coefficient such as `temp[warm]`."""
        _, name, ending = self.known.columns[column]
        return self._find(column) or self.ending(name, ending)

    def against(self, term: str) -> str:
        """A parameter's name in a sentence, where a factor's is `temp (warm vs. cold)`."""
        if (reference := self.known.references.get(term)) is None:
            return self.term(term)
        stem = self.stem(self.known.columns[term][0])
        return f"{stem} ({self.own_level(term)} vs. {self.own_level(reference)})"

    def title(self, text: str) -> str:
        """A title that may end in the response's name, after a colon."""
        start = text.removesuffix(self.known.response)
        return start + self.variable(self.known.response) if start.endswith(": ") else text

    def prose(self, text: str) -> str:
        """A note that lists variables, each perhaps `at` a level. Other words are left alone."""
        if not self:
            return text
        names = _any_of(name for name in self.known.levels if name != self.known.response)
        levels = _any_of(self._all_levels if len(self._all_levels) <= MOST_LEVELS else ())

        def words(found: re.Match[str]) -> str:
            at = f"{found[2]}{self.level(found[1], found[3])}" if found[2] else ""
            name = self.variable(found[1])
            labelled = name != found[1] and text.startswith(name, found.start())
            return found[0] if labelled else name + at

        start = r"(?:(?<=[,;:] )|(?<= and )|(?<= of ))"
        return re.sub(rf"{start}({names})(?:( at | = )({levels}))?(?![\w]|\.\w)", words, text)

    def _piece(self, match: re.Match[str]) -> str:
        text, known = match[0], self.known
        if (found := self._words.get(text)) is not None:
            self._asked.add(text)
            return found
        if match["low"] is not None:
            start = f"{self.level(known.items, match['item'])}: " if match["item"] else ""
            return start + "|".join(self.level(known.response, match[n]) for n in ("low", "high"))
        guess, _, rest = (text, "", "") if text in known.levels else text.partition("[")
        stem, name, ending = known.columns.get(text, (guess, guess, rest[:-1]))
        first = self.variable(stem) if stem == name else self.stem(stem)
        last = self.ending(name, ending) if name and ending else ending
        same = (first, last) == (stem, ending) and not self._typeset
        return text if same else first + f" [{last}]" * bool(ending)

    def term(self, text: str) -> str:
        """A parameter's name: an interaction, a cut, `x @ 1|2`, `x | group` or `scale(x)`."""
        if not self or text in self._words:
            return self.variable(text)
        self._asked.add(text)
        matches = list(self._pieces.finditer(text))
        ends = [0, *(end for match in matches for end in match.span()), len(text)]
        joints = [text[start:stop] for start, stop in zip(ends[::2], ends[1::2], strict=True)]
        if not all(map(_JOINTS.fullmatch, joints)):
            return text
        words = [self._piece(match) for match in matches]
        if words == [match[0] for match in matches] and not self._typeset:
            return text
        pairs = zip(joints, [*words, ""], strict=True)
        return "".join((" × " if joint == ":" else joint) + word for joint, word in pairs)

    def __call__(self, value: object, column: object = None, compared: Sequence[str] = ()) -> str:
        """Any text of a table or figure; or a value of a `column`.

        The values of a contrast are those of the variables `compared`.
        """
        text, known = label(value), self.known
        if not self:
            return text
        name = known.response if column in ("category", "value") else label(column)
        if name not in known.levels and name.removesuffix("_") in known.levels:
            name = name.removesuffix("_")
        if column in ("contrast", "step"):
            names = [known.response if own == "category" else own for own in compared]
            if "term" in names:
                return " - ".join(map(self.term, text.split(" - "))) if len(names) == 1 else text
            return self.contrast(text, names)
        if column not in (None, "", "term"):
            found = self.level(name, text)
            return found if found != text or name in known.levels else self(text)
        if column != "term" and text in self._all_levels and text not in known.levels:
            return self._any_level(text)
        return self.term(text)

    def check(self) -> None:
        """Refuse a label that fits neither the model nor any text that was passed through."""
        given = [key for key in (*self._words, *self._nested) if key not in self._asked]
        if not given:
            return
        known = self.known
        names = [*known.levels, *known.columns, *known.wording]
        levels = [f"{name}[{level}]" for name, own in known.levels.items() for level in own]
        valid = {*names, *levels, *self._all_levels}
        for key in (key for key in given if key not in valid and not self._is_term(key)):
            near = [level for level in levels if level.startswith(key.partition("[")[0] + "[")]
            choices = near or [*known.levels, *sorted(self._all_levels)] or sorted(self._asked)
            raise refusal(
                "The label for {key!r} matches no variable, level or heading. {hint}",
                key=key,
                hint=suggestion(key, choices[:MOST_LEVELS]),
            )

    def _is_term(self, key: str) -> bool:
        """Whether `key` is made of the model's names, as a cut or an interaction is."""
        rest, count = self._pieces.subn("", key)
        return bool(self.known.levels and count and _JOINTS.fullmatch(rest))
