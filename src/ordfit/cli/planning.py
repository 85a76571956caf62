"""The flags of `ordfit power`."""

from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import Parameter

from ordfit.cli.options import Flags, named, split
from ordfit.errors import OrdfitError


def _number(flag: str, text: str, kind: type = float) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise OrdfitError(
            f"{flag} takes {'whole ' * (kind is int)}numbers, not {text!r}."
        ) from None


def _numbers(flag: str, given: list[str], kind: type = float) -> list[Any]:
    return [_number(flag, text, kind) for text in split(given) or ()]


@Parameter(name="*", group="Plan", negative=())
@dataclass(frozen=True)
class Plan(Flags):
    sizes: list[str] | None = None
    """Such as 100,200; or subject=20,40, repeated for each grouping factor."""
    target: float | None = None
    """Find the size with this power, such as 0.8."""
    coef: list[str] | None = None
    """A coefficient to change, such as "temp[warm]=1". May be repeated."""
    sd: list[str] | None = None
    """An SD to change, such as judge=1.5. May be repeated."""
    terms: list[str] | None = None
    """What to test. May be repeated."""
    test: Literal["wald", "lr"] = "wald"
    alpha: float = 0.05
    """The level of the two-sided tests."""
    nsim: int = 500
    """Simulated studies of each size. --seed makes them repeatable."""
    control: list[str] | None = None
    """For two arms, without a model: the control arm's shares, such as 0.2,0.5,0.3."""
    odds_ratio: list[str] | None = None
    """For two arms: of a higher answer in the treated arm."""
    allocation: float = 0.5
    """For two arms: the share that is treated."""

    def arguments(self) -> dict[str, Any]:
        found = self.given()
        for name in found.keys() & {"control", "odds_ratio"}:
            found[name] = _numbers(f"--{name.replace('_', '-')}", found[name])
        for name in found.keys() & {"coef", "sd"}:
            pairs = dict(named(f"--{name}", text, "x=0.5") for text in found[name])
            found[name] = {key: _number(f"--{name}", text) for key, text in pairs.items()}
        if self.sizes and "=" in self.sizes[0]:
            pairs = dict(named("--sizes", text, "subject=20,40") for text in self.sizes)
            found["sizes"] = {key: _numbers("--sizes", [own], int) for key, own in pairs.items()}
        elif self.sizes:
            found["sizes"] = _numbers("--sizes", self.sizes, int)
        return found
