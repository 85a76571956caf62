"""A report's pieces, and the one HTML page that holds them. Text is escaped here."""

import base64
import os
from dataclasses import dataclass, replace
from html import escape

from ordfit.messages import for_shell
from ordfit.render.tables import Table, html, printable
from ordfit.render.tables.blocks import Facts, Heading
from ordfit.runtime.atomic import atomic_write

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """<style>
body{font:16px/1.55 system-ui,sans-serif;color:#1c1c1c;background:#fff;max-width:58rem;
margin:0 auto;padding:2rem 1.2rem 4rem;overflow-wrap:break-word}
h1{font-size:1.8rem;line-height:1.2;margin:0 0 .6rem}
h2{margin:2.4rem 0 .6rem;padding-bottom:.2rem;border-bottom:1px solid #ccc}
h3{margin:1.8rem 0 .3rem;font-size:1.1rem}
h2,h3{break-after:avoid}
p{max-width:46rem}
nav a{margin-right:1.1rem;color:#1a5a96}
figure{margin:1.2rem 0;break-inside:avoid}
img{max-width:100%;height:auto}
figcaption,.ordfit .note{font-size:.85rem;color:#4a4a4a;max-width:46rem}
.ordfit table{font-size:.92rem}
.finding{border-left:4px solid #5b8fb9;background:#f2f6fa;padding:.5rem .8rem}
.concern{border-color:#c8791a;background:#fdf5e8}
.equation{font:1.15rem/1.7 "STIX Two Text",Cambria,Georgia,serif;margin:.3rem 0;
padding-left:3.5rem;text-indent:-2rem;max-width:none}
.equation span{font:.85em system-ui,sans-serif}
@media print{nav{display:none}body{font-size:11pt;padding:0}}
</style>"""


@dataclass(frozen=True)
class Finding:
    """What a check means for this fit, or a caution."""

    text: str
    concern: bool = False


@dataclass(frozen=True)
class Equation:
    markup: str
    """HTML, in which users' text is already escaped."""


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: int
    """In CSS pixels."""
    caption: str


Item = str | Heading | Facts | Table | Finding | Equation | Picture


def safe(text: str) -> str:
    return escape(printable(text))


def _item(item: Item) -> str:
    match item:
        case str():
            return f"<p>{safe(item)}</p>"
        case Heading(text):
            return f"<h3>{safe(text)}</h3>"
        case Facts(pairs):
            facts = Facts(tuple((printable(name), printable(value)) for name, value in pairs))
            return html.render([facts], styled=False)
        case Table():
            return html.render(item._blocks(), styled=False)
        case Finding(text, concern):
            return f'<p class="finding{" concern" * concern}">{safe(text)}</p>'
        case Equation(markup):
            return f'<p class="equation">{markup}</p>'
        case Picture(png, width, caption):
            source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
            image = f'<img width="{width}" alt="{safe(caption)}" src="{source}">'
            return f"<figure>{image}<figcaption>{safe(caption)}</figcaption></figure>"


def _for_shell(item: Item) -> Item:
    match item:
        case Table():
            return replace(item, notes=tuple(map(for_shell, item.notes)))
        case Finding(text, concern):
            return Finding(for_shell(text), concern)
    return for_shell(item) if isinstance(item, str) else item


@dataclass(frozen=True)
class Page:
    title: str
    opening: list[Item]
    sections: dict[str, list[Item]]

    def for_shell(self) -> "Page":
        """The page with its advice in flags, for a reader who works at the command line."""
        sections = {name: list(map(_for_shell, own)) for name, own in self.sections.items()}
        return Page(self.title, list(map(_for_shell, self.opening)), sections)

    def to_html(self) -> str:
        links = (f'<a href="#{name.lower()}">{name}</a>' for name in self.sections)
        lines = [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<link rel="icon" href="data:,">',
            f"<title>{safe(self.title)}</title>\n{html.STYLE}\n{_STYLE}\n</head>\n<body>",
            f"<h1>{safe(self.title)}</h1>\n<nav>{' '.join(links)}</nav>",
            *map(_item, self.opening),
        ]
        for name, items in self.sections.items():
            lines += [f'<section id="{name.lower()}">\n<h2>{name}</h2>']
            lines += [*map(_item, items), "</section>"]
        return "\n".join([*lines, "</body>\n</html>\n"])

    def save(self, path: str | os.PathLike[str]) -> None:
        content = self.to_html().encode()
        with atomic_write(path) as stream:
            stream.write(content)
