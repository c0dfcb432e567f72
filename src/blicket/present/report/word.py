"""Tables for a manuscript, as a Word file in the style of the APA's 7th edition."""

import io
import re
import zipfile
from collections.abc import Sequence

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt
from docx.table import _Cell
from docx.text.paragraph import Paragraph

from blicket.present.report.elements import Column, Listing, italic_runs

_PAGE, _MARGIN = (8.5, 11), 1  # inches
_LETTER, _PADDING = 0.072, 0.17  # inches: a letter of 10-point Times, and a cell's two margins
_LONG = 36  # letters; a column of longer text wraps, and is not centred
_SMALL = "Table Text"
_MINOR_WORDS = {"of", "the", "to"}
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def manuscript_tables(title: str, listings: Sequence[Listing]) -> bytes:
    """The tables, numbered and each on a page of its own. The same tables give the same bytes."""
    document = docx.Document()
    properties = document.core_properties
    properties.title, properties.author, properties.comments = _NOT_XML.sub(" ", title)[:255], "", ""
    style = document.styles["Normal"]
    style.font.name, style.font.size = "Times New Roman", Pt(12)
    style.paragraph_format.space_after, style.paragraph_format.line_spacing = Pt(0), 1
    small = document.styles.add_style(_SMALL, WD_STYLE_TYPE.PARAGRAPH)
    small.base_style, small.font.size = style, Pt(10)
    small.paragraph_format.space_before = small.paragraph_format.space_after = Pt(2)
    for number, listing in enumerate(listings, 1):
        if number > 1:
            document.add_section()
        _add_table(document, number, listing)
    content = io.BytesIO()
    document.save(content)
    return _undated(content)


def _add_table(document: Document, number: int, listing: Listing) -> None:
    columns, rows = listing.filled_columns, listing.rows
    widths = _set_page(document, columns, rows)
    for text, emphasis in ((f"Table {number}", "bold"), (_title_case(listing.title), "italic")):
        paragraph = document.add_paragraph()
        _write(paragraph, text, **{emphasis: True})
        paragraph.paragraph_format.space_after, paragraph.paragraph_format.keep_with_next = Pt(12), True
    table = document.add_table(0, len(columns))
    table.autofit, small = False, document.styles[_SMALL]
    centred = [
        index > 0 and max(map(len, texts)) <= _LONG for index, texts in enumerate(zip(*rows, strict=True))
    ]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Inches(width)
    for place, texts in enumerate([[column.heading for column in columns], *rows]):
        row = table.add_row()
        for flag in ("cantSplit", "tblHeader") if place == 0 else ("cantSplit",):
            row._tr.get_or_add_trPr().append(OxmlElement(f"w:{flag}"))
        for cell, text, is_centred in zip(row.cells, texts, centred, strict=True):
            (paragraph,) = cell.paragraphs
            paragraph.style = small
            for run, is_italic in italic_runs(text, is_ours=place == 0):
                _write(paragraph, run, italic=is_italic)
            if is_centred:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.CENTER
            if place in (0, len(rows)):
                _rule(cell, ("top", "bottom") if place == 0 else ("bottom",))
    _add_notes(document, listing)


def _title_case(title: str) -> str:
    """Without the tally in brackets that the page adds."""
    words = title.partition(" (")[0].split()
    return " ".join(word if word in _MINOR_WORDS else word.capitalize() for word in words)


def _add_notes(document: Document, listing: Listing) -> None:
    """The general note, and then the probability note."""
    general = " ".join(
        [*(f"{term} = {meaning}." for term, meaning in listing.definitions.items()), listing.cut_short]
    )
    notes = [[("Note.", True), *italic_runs(f" {general}".rstrip(), is_ours=True)]] if general.strip() else []
    for runs in filter(None, [*notes, italic_runs(listing.footnote)]):
        paragraph = document.add_paragraph(style=_SMALL)
        paragraph.paragraph_format.space_before = Pt(8)
        for run, is_italic in runs:
            _write(paragraph, run, italic=is_italic)


def _set_page(document: Document, columns: Sequence[Column], rows: Sequence[Sequence[str]]) -> list[float]:
    """Turn the page if the table needs that, and give its columns' widths in inches."""
    least, wanted = [], []
    for index, column in enumerate(columns):
        texts = [row[index] for row in rows]
        longest = max(map(len, texts))
        words = [*column.heading.split(), *" ".join(texts).split(" ")]
        unbroken = min(max(*map(len, words), longest // 3), _LONG)
        least.append(_PADDING + _LETTER * unbroken)
        wanted.append(_PADDING + _LETTER * max(unbroken, min(longest, 3 * _LONG)))
    is_turned = sum(least) > _PAGE[0] - 2 * _MARGIN
    width, height = reversed(_PAGE) if is_turned else _PAGE
    section = document.sections[-1]
    section.orientation = WD_ORIENT.LANDSCAPE if is_turned else WD_ORIENT.PORTRAIT
    section.page_width, section.page_height = Inches(width), Inches(height)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Inches(_MARGIN)
    room, stretch = width - 2 * _MARGIN, sum(wanted) - sum(least)
    share = min(max((room - sum(least)) / stretch, 0), 1) if stretch else 0
    widths = [low + share * (high - low) for low, high in zip(least, wanted, strict=True)]
    return [own * room / sum(widths) for own in widths]


def _write(paragraph: Paragraph, text: str, bold: bool = False, italic: bool = False) -> None:
    font = paragraph.add_run(_NOT_XML.sub(" ", text)).font
    font.bold, font.italic = bold or None, italic or None


def _rule(cell: _Cell, sides: Sequence[str]) -> None:
    borders = OxmlElement("w:tcBorders")
    for side in sides:
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    cell._tc.get_or_add_tcPr().append(borders)


def _undated(content: io.BytesIO) -> bytes:
    """A zip without the time at which it was made."""
    result = io.BytesIO()
    with zipfile.ZipFile(content) as dated, zipfile.ZipFile(result, "w") as undated:
        for name in dated.namelist():
            undated.writestr(zipfile.ZipInfo(name), dated.read(name), zipfile.ZIP_DEFLATED)
    return result.getvalue()
