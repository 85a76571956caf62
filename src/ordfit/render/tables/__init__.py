"""One table model, written as text, Markdown, HTML, LaTeX, Word, CSV or JSON.

`model` holds the records. `cells` formats their values and `blocks` lays them out, once for all
formats; each remaining module writes one format.
"""

from ordfit.messages import printable
from ordfit.render.tables.cells import format_number, format_p_value
from ordfit.render.tables.model import Exportable, Summary, Table

__all__ = ["Exportable", "Summary", "Table", "format_number", "format_p_value", "printable"]
