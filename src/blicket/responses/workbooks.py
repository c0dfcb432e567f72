"""A workbook's sheets, with what its cells alone do not show: errors, merges and hidden rows."""

import io
import posixpath
import zipfile
from typing import Any
from xml.etree import ElementTree

from blicket.errors import BlicketError
from blicket.responses.headers import Score, find_table, top_rows
from blicket.responses.sheets import HIDDEN, SHEET, Sheet, constant
from blicket.text import text_of


def open_workbook(content: bytes, score: Score) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        hidden = _hidden_rows(content)
        sheets = []
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = _open_sheet(book, about.name, score, hidden.get(about.name))
                sheet.hidden = about.visible != SheetVisibleEnum.Visible
                sheets.append(sheet)
    except CalamineError, ElementTree.ParseError, KeyError, OSError, ValueError:
        sheets = []
    if not sheets:
        raise BlicketError(
            "is not a workbook that can be read. Save it again as .xlsx or CSV, without a password."
        )
    return sheets


def _open_sheet(book: Any, name: str, score: Score, hidden: set[int] | None) -> Sheet:
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        saved = book.get_sheet_by_name(name, load_merged_cells=True)
        ranges = saved.merged_cell_ranges
    except MergedCellsNotSupported:
        saved, ranges = book.get_sheet_by_name(name, load_merged_cells=False), None
    rows = saved.to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        row[:] = (cell.value if isinstance(cell, CellError) else text_of(cell) for cell in row)
    sheet = find_table(top_rows(rows), iter(rows), score)
    sheet.name, sheet.derived[SHEET] = name, constant(name)
    sheet.derived[HIDDEN] = lambda number, _: "yes" if hidden and number in hidden else "no"
    if hidden is None:
        sheet.notes.append("Any hidden rows were read too: they can be told apart only in .xlsx files.")
    if ranges is None:
        sheet.notes.append("In an .ods file, only the first of any merged cells was read as filled in.")
    merged = [cells for cells in ranges or () if sheet.first_row <= cells[0][0] + 1 <= len(rows)]
    for (first, left), (last, right) in sorted(merged):
        if not any(rows[first][:left]):  # a caption across the table says nothing of each column
            right = left
        for row in rows[first : last + 1]:
            row[left : right + 1] = rows[first][left : left + 1] * len(row[left : right + 1])
    if merged:
        sheet.notes.append("Merged cells were read as if each of them held the value.")
    return sheet


def _hidden_rows(content: bytes) -> dict[str, set[int]]:
    """The hidden or filtered rows of each sheet of an .xlsx file, which calamine does not tell."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive is None or "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): posixpath.join("xl", link.attrib["Target"]).lstrip("/") for link in links}
    hidden: dict[str, set[int]] = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        rows = hidden[sheet.attrib["name"]] = set()
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        xml, number = archive.read(parts[link]), 0
        if any(mark in xml for mark in (b'hidden="1"', b'hidden="true"', b' ht="0"')):
            for _, element in ElementTree.iterparse(io.BytesIO(xml)):
                if element.tag.endswith("}row"):
                    number = int(element.get("r", number + 1))
                    if element.get("hidden") in ("1", "true") or element.get("ht") == "0":
                        rows.add(number)
                    element.clear()
    return hidden
