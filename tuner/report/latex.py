"""Tables as LaTeX, for the booktabs package."""

import re

from tuner.report.blocks import Table

MARK = "% Written by bank-tuner."
LONGEST_CELL = 50
ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\textquotedbl{}",
        "`": r"\textasciigrave{}",
    }
)
LIGATURE = re.compile(r"([-',])(?=\1)")
MINUS = re.compile(r"(?<!\S)-(?=\d)")


def escape(text: str) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return LIGATURE.sub(r"\1{}", line.translate(ESCAPES))


def to_latex(table: Table) -> str:
    title, columns, rows = table.content

    def line(cells: list[str]) -> str:
        texts = [
            escape(c) if at in table.content.words else MINUS.sub("$-$", escape(c))
            for at, c in enumerate(cells)
        ]
        return " & ".join(texts) + r" \\"

    def align(at: int) -> str:
        if any(len(row[at]) > LONGEST_CELL for row in rows):
            return r"p{0.45\linewidth}"
        return "l" if at in table.content.words else "r"

    alignment = "".join(map(align, range(len(columns))))
    lines = [
        rf"{MARK} Needs \usepackage{{booktabs,graphicx}} and, with pdfLaTeX, \usepackage[T1]{{fontenc}}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(f'{title}. {table.note}')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # shrinks only if too wide
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(escape, columns)) + r" \\",
        r"\midrule",
        *map(line, rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
