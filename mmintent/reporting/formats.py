"""Tables as Markdown, LaTeX and CSV. In each, a cell's text stays text."""

import csv
import io
import re

from mmintent.reporting.results import Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    # After a line break, these would be read as its options.
    | {"[": "{[}", "*": "{*}"}
)
_SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_FIGURE = re.compile(r"([+-]?\d+(?:\.\d+)?)(?: ± (\d+\.\d+))?")


def markdown(tables: list[Table]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", text)

    lines = []
    for table in tables:
        rows = [list(map(escape, row)) for row in (table.header, *table.rows)]
        rows.insert(1, ["---"] * len(table.header))
        lines += [f"## {escape(table.title)}", "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join(lines)


def latex(tables: list[Table]) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in (table.header, *table.rows)
        )
        lines += [r"\begin{table}", rf"\caption{{{table.title.translate(_LATEX)}}}"]
        lines += [
            _SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            r"\toprule",
            header,
        ]
        lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(lines)


def comma_separated(tables: list[Table]) -> str:
    """One line for each cell, with a figure and its spread as plain numbers."""

    def inert(text: str) -> str:
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["table", "row", "column", "value", "plus_minus"])
    for table in tables:
        for title, *cells in table.rows:
            for column, cell in zip(table.header[1:], cells, strict=True):
                figure = _FIGURE.fullmatch(cell)
                value = [figure[1].lstrip("+"), figure[2]] if figure else [inert(cell), None]
                writer.writerow([*map(inert, (table.title, title, column)), *value])
    return text.getvalue()
