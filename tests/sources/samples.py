"""One small table, the ways to write it, and a way to see all that reading makes of a file."""

import gzip
import io
import zipfile
from dataclasses import dataclass
from datetime import date, datetime
from xml.sax.saxutils import escape

import pandera.polars as pa
import polars as pl

from warehouse.declarations.source import Source
from warehouse.screening.screen import screen
from warehouse.sources.delivery import Delivery
from warehouse.sources.formats.files import read

SCHEMA = pa.DataFrameSchema(
    {"sale_id": pa.Column(str), "note": pa.Column(str, nullable=True), "units": pa.Column(int)}
)
TYPED_SCHEMA = pa.DataFrameSchema(
    {"day": pa.Column(date), "at": pa.Column(datetime), "amount": pa.Column(pl.Decimal(12, 3))}
)
HEADER = "sale_id,note,units\n"
CLEAN = HEADER + "S1,tea,4\nS2,café,5\nS3,,6\n"
ROWS = [("S1", "tea", "4"), ("S2", "café", "5"), ("S3", None, "6")]


def sales(**settings):
    return Source("sales", settings.pop("schema", SCHEMA), **settings)


@dataclass
class Reading:
    lines: list
    rows: list
    malformed: dict
    """Text and message, by line."""
    extra: tuple


def reading(path, source=None):
    source = source or sales()
    chunks = list(read(path, source))
    assert not any(chunk.extra_columns for chunk in chunks[1:])
    records = pl.concat([chunk.records for chunk in chunks], how="diagonal")
    assert records["_line"].dtype == pl.Int64
    present = [name for name in source.columns if name in records.columns]
    values = records.select(pl.col(present).cast(pl.String).replace("", None))
    bad = [row for chunk in chunks if chunk.malformed is not None for row in chunk.malformed.rows()]
    malformed = {line: (text, message) for line, text, message in bad}
    return Reading(records["_line"].to_list(), values.rows(), malformed, chunks[0].extra_columns)


def screened(path, source):
    """The typed rows that pass the screens, and the reasons why the others fail."""
    deliveries = [Delivery(1, path.name, path)]
    result = screen(source, deliveries, path.with_name("work"), "UTC", datetime(2030, 1, 1))
    passed = (
        pl.concat(map(pl.read_parquet, result.records.iterdir()), how="diagonal")
        .filter(_severity=0)
        .select(list(source.columns))
    )
    return passed.rows(), pl.read_parquet(result.faults)["reason"].to_list()


def deliver(folder, content, name="1.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
    return path


def parquet(rows):
    file = io.BytesIO()
    pl.DataFrame(rows[1:], schema=list(rows[0]), orient="row").write_parquet(file)
    return file.getvalue()


def workbook(merged=(), shared=(), settings="", **sheets):
    """The bytes of an xlsx file. A sheet is a list of rows, or a dict of values by address."""
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbered = list(enumerate(sheets, 1))
    listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in numbered)
    links = "".join(
        f'<Relationship Id="r{n}" Type="{office}/worksheet" Target="worksheets/sheet{n}.xml"/>'
        for n, _ in numbered
    )
    texts = "".join(f"<si><t>{text}</t></si>" for text in shared)
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{office}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{office}"><sheets>{listed}</sheets>{settings}'
        "</workbook>",
        "xl/sharedStrings.xml": f"<sst>{texts}</sst>",
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>'
        "</styleSheet>",
        **{f"xl/worksheets/sheet{n}.xml": _sheet(sheets[name], merged) for n, name in numbered},
    }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return file.getvalue()


def _sheet(cells, merged):
    if isinstance(cells, list):
        cells = {
            f"{chr(65 + at)}{number}": value
            for number, row in enumerate(cells, 1)
            for at, value in enumerate(row)
        }
    xml = "".join(f'<c r="{at}"{_cell(v)}</c>' for at, v in cells.items() if v is not None)
    merges = "".join(f'<mergeCell ref="{corners}"/>' for corners in merged)
    data = f"<sheetData><row>{xml}</row></sheetData>"
    return f"<worksheet>{data}<mergeCells>{merges}</mergeCells></worksheet>"


def _cell(value):
    if isinstance(value, date):
        return f' s="1"><v>{(value - date(1899, 12, 30)).days}</v>'
    if isinstance(value, bytes):  # The rest of the cell's XML.
        return value.decode()
    if not isinstance(value, str):
        return f"><v>{value}</v>"
    if value.startswith("#"):
        return f' t="e"><v>{value}</v>'
    return f' t="inlineStr"><is><t>{escape(value)}</t></is>'
