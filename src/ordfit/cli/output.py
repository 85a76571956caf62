"""Where a command's result goes, and in which format."""

import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import ordfit
from ordfit.cli.interrupts import cleaning_up
from ordfit.errors import OrdfitError
from ordfit.messages import for_shell
from ordfit.runtime.atomic import expanded, is_stream

if TYPE_CHECKING:
    from ordfit.fitting.fit import Fit
    from ordfit.render.tables import Exportable, Summary, Table

Format = Literal["text", "markdown", "html", "latex", "csv", "json"]


LabelFlags = Annotated[
    list[str] | None,
    Parameter(
        group="Output",
        negative=(),
        help='Other words for a variable or level: "age=Age in years" or "temp[warm]=Warm". '
        "Repeat the flag for more.",
    ),
]


def read_labels(flags: Sequence[str] | None) -> dict[str, str]:
    """The option `labels`, from the values of --label. A level in brackets may hold `=`."""
    labels = {}
    for text in flags or ():
        if not (found := re.fullmatch(r"((?>\[[^]]*\]|[^=])+)=(.*)", text, re.DOTALL)):
            raise OrdfitError(f'--label takes a name and words, such as "age=Age", not {text!r}.')
        labels[found[1].strip()] = found[2].strip()
    return labels


def _same_file(first: Path, second: Path) -> bool:
    first, second = expanded(first), expanded(second)
    if os.path.exists(first) and os.path.exists(second):
        return first.is_file() and first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def check_targets(targets: Mapping[str, Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work is done, a file that must not or cannot be written."""
    taken = {path: "is read by this command" for path in inputs if path is not None}
    for flag, target in targets.items():
        if target is None:
            continue
        problems = [reason for path, reason in taken.items() if _same_file(target, path)]
        problems += ["is not open"] * (is_stream(target) and not os.path.exists(expanded(target)))
        problems += ["is a folder"] * os.path.isdir(expanded(target))
        problems += ["is in no existing folder"] * (not os.path.isdir(expanded(target).parent))
        if problems:
            raise OrdfitError(f"{flag} {str(target)!r} {problems[0]}. Choose another path.")
        taken[target] = f"is also given to {flag}"


@Parameter(name="*", group="Output", negative=())
@dataclass(frozen=True)
class Output:
    format: Format | None = None
    """By default text, or what the extension of --output stands for."""
    output: Annotated[Path | None, Parameter(alias="-o")] = None
    """A file to write instead of printing. A name that ends in .docx gives a Word file."""
    style: Literal["plain", "apa"] | None = None
    """Lay the table out for a paper; apa is for APA journals."""
    label: LabelFlags = None
    digits: int | None = None
    """The decimals of a table for a paper."""
    sentences: bool = False
    """Print a sentence to paste for each coefficient, estimate or test, instead of a table."""

    @property
    def for_paper(self) -> bool:
        return self.sentences or (self.style, self.label, self.digits) != (None, None, None)

    def chosen(self, default: str = "text") -> str:
        from ordfit.render.tables.model import format_of

        format = self.format or (
            default if self.output is None else format_of(self.output, default)
        )
        if self.for_paper and format in ("csv", "json"):
            raise OrdfitError(
                f"{format.upper()} keeps the data's names and every digit, so it takes no --style, "
                "--label, --digits or --sentences. Choose another --format."
            )
        return format

    def _on_paper(self, source: "Exportable | Fit", **options: Any) -> "Exportable":
        from ordfit.render.tables import Summary

        if isinstance(source, Summary):
            raise OrdfitError("--style, --label, --digits and --sentences do not apply here.")
        given: Any = source
        options |= {"labels": read_labels(self.label), "digits": self.digits}
        if self.sentences:
            lines = ordfit.sentence(given, **options).splitlines()
            return Summary("Results", notes=tuple(lines))
        return ordfit.table(given, style=self.style or "plain", **options)

    def write(self, source: "Table | Summary | Fit", default: str = "text", **options: Any) -> None:
        """Write a result, with flags in its advice, in the `default` format unless one is chosen.

        A fit can be written `for_paper`, with `options` for its table.
        """
        result: Any = source
        if hasattr(result, "notes"):
            result = replace(result, notes=tuple(map(for_shell, result.notes)))
        result = self._on_paper(result, **options) if self.for_paper else result
        format = self.chosen(default)
        if self.output is not None:
            with cleaning_up():
                result.save(self.output, format)
            return
        # Text is for the terminal, in its encoding. Other programs expect UTF-8.
        if format != "text" and not sys.stdout.isatty() and type(sys.stdout) is io.TextIOWrapper:
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        sys.stdout.write(result.render(format))
