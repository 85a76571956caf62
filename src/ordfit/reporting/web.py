"""A report as one HTML page, for a screen of any width and for paper. Text is escaped here."""

import base64
from html import escape
from math import isfinite

from ordfit.render.tables import Table, html, printable
from ordfit.render.tables.blocks import Facts, Heading, Paragraph
from ordfit.reporting.page import Bar, Chart, Equation, Finding, Item, Note, Page, Picture

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONG_TITLE = 70
# On a phone, a table's row takes two lines: its labels, and under them its figures.
_STYLE = """<style>
html{font:16px/1.5 system-ui,sans-serif;color:#1c1c1c;background:#fff;print-color-adjust:exact}
body{max-width:48rem;margin:0 auto;padding:2rem 1rem 4rem;overflow-wrap:anywhere}
h1{font-size:1.7rem;line-height:1.2;margin:0 0 .5rem}
h1.long{font-size:1.25rem;line-height:1.3}
h2{font-size:1.35rem;margin:2.4rem 0 .6rem;padding-bottom:.2rem;border-bottom:1px solid #ccc}
h3{margin:1.3rem 0 .3rem;font-size:1.08rem}
h2,h3,caption,.chart .title,.chart .part{break-after:avoid}
p{margin:.55rem 0}
#findings h2{margin-top:1rem}
nav{display:flex;flex-wrap:wrap;gap:0 1.1rem}
nav a{color:#1a5a96}
figure{margin:1.1rem 0}
figure,tr,.bar,.finding{break-inside:avoid}
img{max-width:100%;height:auto}
figcaption,.note,.ordfit .note{font-size:.84rem;color:#4a4a4a}
.ordfit{overflow-x:visible;margin-bottom:1rem}
.ordfit table{font-size:.92rem;min-width:60%}
.ordfit th[scope=row],.ordfit thead th{overflow-wrap:break-word}
.ordfit th.figure{white-space:normal;max-width:11em}
.ordfit p{max-width:none}
.finding+.finding{margin-top:-.35rem}
.finding{border-left:4px solid #5b8fb9;background:#f2f6fa;padding:.35rem .8rem}
.concern{border-color:#c8791a;background:#fdf5e8}
.equation{font:1.15rem/1.7 "STIX Two Text",Cambria,Georgia,serif;margin:.3rem 0;
padding-left:2.5rem;text-indent:-1.5rem}
.equation span{font:.85em system-ui,sans-serif}
.chart{font-size:.92rem;line-height:1.3;font-variant-numeric:tabular-nums}
.chart .title{font-weight:600;margin-bottom:.4rem}
.chart .part{font-style:italic;margin-top:.45rem}
.chart figcaption{margin-top:.4rem}
.bar{display:grid;grid-template-columns:minmax(0,2fr) minmax(0,3fr) 4em 7.5em;gap:0 .6em;
align-items:center;padding:.1rem 0}
.bar>b{text-align:right;white-space:nowrap}
.bar>small{color:#4a4a4a}
.track{position:relative;height:1em;background:#eef1f4}
.track i{position:absolute;top:0;bottom:0}
.track .fill{left:0;background:#6aa5cf}
.track .dot{width:.6em;margin:.2em -.3em;border-radius:50%;background:#1a5a96}
.track .span{top:calc(50% - 1px);height:2px;background:#16324a}
@media screen and (max-width:36rem){
h1{font-size:1.4rem}
.bar{grid-template-columns:minmax(0,1fr) 4em 6.5em}
.bar>span:first-child{grid-column:1/-1}
.ordfit table,.ordfit caption,.ordfit thead,.ordfit tbody{display:block;font-size:.8rem}
.ordfit table.grid{border-top:0}
.ordfit thead{border-top:2px solid}
.ordfit tr{display:flex;flex-wrap:wrap;padding:.15em 0}
.ordfit tbody tr+tr{border-top:1px solid #e4e4e4}
.ordfit th,.ordfit td{flex:1 0 100%;box-sizing:border-box;padding:0 .2em!important}
.ordfit .figure{flex:1 1 0;min-width:0;white-space:normal;overflow-wrap:normal}
.ordfit thead th.figure{max-width:none;overflow-wrap:anywhere}
}
@page{margin:16mm}
@media print{html{font-size:9.5pt;line-height:1.4}body{max-width:none;padding:0}nav{display:none}
#findings{break-after:page}#findings+section h2{margin-top:0}img{max-height:75mm;width:auto}}
</style>"""


def safe(text: str) -> str:
    return escape(printable(text))


def _bar(bar: Bar, filled: bool) -> str:
    marks = ""
    if isfinite(bar.place):
        kind, side = ("fill", "width") if filled else ("dot", "left")
        marks += f'<i class="{kind}" style="{side}:{bar.place:.1%}"></i>'
    if isfinite(bar.low + bar.high):
        marks += f'<i class="span" style="left:{bar.low:.1%};right:{1 - bar.high:.1%}"></i>'
    return (
        f'<div class="bar"><span>{safe(bar.label)}</span> <span class="track">{marks}</span> '
        f"<b>{safe(bar.figure)}</b> <small>{safe(bar.interval)}</small></div>"
    )


def _chart(chart: Chart) -> str:
    lines, section = [f'<figure class="chart"><div class="title">{safe(chart.title)}</div>'], ""
    for bar in chart.bars:
        if bar.section != section:
            lines.append(f'<div class="part">{safe(section := bar.section)}</div>')
        lines.append(_bar(bar, chart.filled))
    return "\n".join([*lines, f"<figcaption>{safe(chart.note)}</figcaption></figure>"])


def _item(item: Item) -> str:
    match item:
        case str():
            return f"<p>{safe(item)}</p>"
        case Paragraph(text, lead):
            return f"<p><strong>{safe(lead)}</strong> {safe(text)}</p>"
        case Note(text):
            return f'<p class="note">{safe(text)}</p>'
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
        case Chart():
            return _chart(item)
        case Picture(png, width, caption):
            source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
            image = f'<img width="{width}" alt="{safe(caption)}" src="{source}">'
            return f"<figure>{image}<figcaption>{safe(caption)}</figcaption></figure>"


def render(page: Page) -> bytes:
    links = (f'<a href="#{name.lower()}">{name}</a>' for name in page.sections)
    size = ' class="long"' * (len(page.title) > _LONG_TITLE)
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>{safe(page.title)}</title>\n{html.STYLE}\n{_STYLE}\n</head>\n<body>",
        f"<h1{size}>{safe(page.title)}</h1>\n<nav>{' '.join(links)}</nav>",
    ]
    for name, items in page.sections.items():
        lines += [f'<section id="{name.lower()}">\n<h2>{name}</h2>']
        lines += [*map(_item, items), "</section>"]
    return "\n".join([*lines, "</body>\n</html>\n"]).encode()
