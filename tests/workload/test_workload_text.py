"""A query file as people save it gives the same workload as a clean one."""

import codecs
import gzip
import io
import tracemalloc
import zipfile

import dns.name
import dns.rdatatype
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_bench.errors import BenchError
from adtls_bench.workload import Query, normalise, read_queries, write_queries
from adtls_bench.workload.query import parse_name

CLEAN = "example.com A\nxn--bcher-kva.example AAAA\nexample.org TYPE65\n"
TYPED = "example.com A\nbücher.example AAAA\nexample.org HTTPS\n"
RANKED = "example.com A\nxn--bcher-kva.example A\ncom A\n"


def zipped(*contents):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return packed.getvalue()


def normalised(directory, content):
    source = directory / "source"
    source.write_bytes(content if isinstance(content, bytes) else content.encode())
    return normalise(source, directory / "plain").path.read_text()


SAVED_FORMS = {
    "clean": CLEAN,
    "BOM": TYPED.encode("utf-8-sig"),
    "joined files": b"".join(line.encode("utf-8-sig") for line in TYPED.splitlines(True)),
    "UTF-16": TYPED.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + TYPED.encode("utf-16-be"),
    "unmarked UTF-16": TYPED.encode("utf-16-le"),
    "UTF-32": TYPED.encode("utf-32"),
    "CRLF": TYPED.replace("\n", "\r\n"),
    "CR": TYPED.replace("\n", "\r"),
    "blank lines": "\n\r\r\n \n" + TYPED.replace("\n", "\n\t\n"),
    "comments": "# a, b\n; c\n" + TYPED.replace("\n", " # d, e\n", 1).replace("AAAA", "AAAA;f"),
    "Latin-1 comment": b"# caf\xe9\n" + CLEAN.encode(),
    "tabs": TYPED.replace(" ", "\t"),
    "indented": "".join(f"  {line} \n" for line in TYPED.splitlines()),
    "no-break space": TYPED.replace(" ", "\u00a0"),
    "upper case": TYPED.upper(),
    "lower case": CLEAN.lower(),
    "decomposed": TYPED.replace("ü", "u\u0308"),
    "missing type": TYPED.replace(" A\n", "\n"),
    "final dots and class": TYPED.replace(" ", ". IN "),
    "escapes": TYPED.replace("example.com", r"\101x\ample.com"),
    "no final line end": TYPED.strip(),
    "gzip": gzip.compress(TYPED.encode("utf-16")),
    "zip": zipped(TYPED),
    "commas": TYPED.replace(" ", ","),
    "semicolons": TYPED.replace(" ", ";"),
    "header": "Name Type\n" + TYPED,
    "columns swapped": "qtype,qname\nA,example.com\nAAAA,bücher.example\nHTTPS,example.org\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_file_equals_the_clean_one(tmp_path, form):
    assert normalised(tmp_path, SAVED_FORMS[form]) == CLEAN


@pytest.mark.parametrize("header", ["", "rank{0}domain\n", '"Rank"{0}"Domain"\n'])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", " ", ", "])
@pytest.mark.parametrize("row", ["{1}{0}{2}\n", '"{1}"{0}"{2}"\r\n', "{1}.0{0}{2}{0}9.5\n"])
def test_top_lists_give_their_names(tmp_path, header, delimiter, row):
    names = enumerate(["example.com", "bücher.example", "com"], start=1)
    rows = "".join(row.format(delimiter, rank, name) for rank, name in names)
    assert normalised(tmp_path, header.format(delimiter) + rows) == RANKED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("GlobalRank,TldRank,Domain,TLD\n1,1,example.com,com\n", "example.com A\n"),
        ("domain\nexample.com\n", "example.com A\n"),
        ("name\n", "name A\n"),
        ("host NS\n", "host NS\n"),
        (". NS\n", ". NS\n"),
        ("faß.example\n", "xn--fa-hia.example A\n"),
        ("_dns.bücher.example SVCB\n", "_dns.xn--bcher-kva.example TYPE64\n"),
        ("a\\.b\\ c\\;d.example TXT\n", "a\\.b\\032c\\;d.example TXT\n"),
        ("a\\,b.example\n", "a\\,b.example A\n"),
    ],
)
def test_lines_that_could_be_misread(tmp_path, content, expected):
    assert normalised(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"example.com AAA", "'AAA' is not a record type"),
        (b"example.com TYPE65536", "is not a record type"),
        (b"example.com A extra", "expected a name and a type"),
        (b"example..com", "label is empty"),
        (b"a" * 64 + b".com", "63 octets"),
        (b"abcdefg." * 32 + b"com", "255 octets"),
        (b"a\\256.com", "above"),
        (b"https://example.com/", "holds ':'"),
        (b"b\xfccher.example", "not UTF-8"),
        (b"example.com;AAAA", "a type or with a comment"),
        (b"17", "a number"),
        (b"x" * 5000, "longer than 4096"),
        (b"\0\1\2", "neither text nor a capture"),
    ],
)
def test_a_bad_line_is_named_and_leaves_no_file(tmp_path, line, cause):
    with pytest.raises(BenchError, match=f"source:3: .*{cause}"):
        normalised(tmp_path, b"example.com A\n\n" + line + b"\n")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no queries"),
        (b"rank,domain\n", "holds no queries"),
        (b"1,example.com\n#N/A,example.org\n", "source:2: expected a rank"),
        (b"1,example.com\n2\n", "source:2: expected a name in column 2"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot unpack"),
        (zipped(CLEAN, CLEAN), "holds 2 files"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    with pytest.raises(BenchError, match=cause):
        normalised(tmp_path, content)


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(BenchError, match="absent: No such file"):
        normalise(tmp_path / "absent", tmp_path / "plain")
    with pytest.raises(BenchError, match=r"cannot write .*absent/plain"):
        write_queries([Query("example.com")], tmp_path / "absent/plain")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.binary(min_size=1, max_size=40), max_size=5), st.integers(1, 65535))
def test_any_wire_name_and_type_survive_a_round_trip(tmp_path_factory, labels, number):
    name = dns.name.Name([*labels, b""])
    path = tmp_path_factory.getbasetemp() / "round-trip"
    text = ".".join("".join(f"\\{byte:03}" for byte in label) for label in labels) or "."
    written = write_queries([Query(text, f"TYPE{number}")], path)
    [query] = read_queries(path)
    assert dns.name.from_text(query.name) == name
    assert dns.rdatatype.from_text(query.type) == number
    assert normalise(path, path) == written


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.binary(max_size=40) | st.text('a1A.,;"#\\ \t\nü@*', max_size=20).map(str.encode))
def test_any_bytes_give_names_or_a_clear_error(tmp_path_factory, content):
    directory = tmp_path_factory.getbasetemp()
    try:
        plain = normalised(directory, content)
    except BenchError as error:
        assert "source" in str(error)
    else:
        assert all(parse_name(line.split()[0]) == line.split()[0] for line in plain.splitlines())


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(lines):
        source = tmp_path / "source.gz"
        source.write_bytes(gzip.compress(b"".join(b"n%d.example\n" % n for n in range(lines))))
        tracemalloc.start()
        try:
            assert normalise(source, tmp_path / "plain").count == lines
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(80_000) < 1.3 * peak(20_000)
