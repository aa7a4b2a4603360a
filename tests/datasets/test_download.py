"""Fetching, against a server on the loopback address."""

import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from glim_rs import GlimError, datasets
from glim_rs.datasets import download
from glim_rs.datasets.catalog import CATALOG

ROW = b"39, Private, 7, HS-grad, 9, Divorced, Sales, Unmarried, White, Male, 0, 0, 40, Peru, "
FILES = {
    "adult.data": (ROW + b"<=50K\n") * 2_000,
    "adult.test": b"|1x3 Cross validator\n" + (ROW + b">50K.\n") * 10,
}


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


ARCHIVE = zipped(FILES)


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        self.send_response(server.status)
        for header in server.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(server.body)
        server.may_close.wait(10)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(data_dir, monkeypatch):
    """Every data set's address points here."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.status, server.body, server.headers, server.requests = 200, ARCHIVE, {}, 0
        server.may_close = threading.Event()
        server.may_close.set()
        monkeypatch.setenv("no_proxy", "*")
        url = f"http://127.0.0.1:{server.server_port}/archive.zip"
        for name, entry in CATALOG.items():
            monkeypatch.setitem(CATALOG, name, replace(entry, url=url))
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        monkeypatch.setitem(CATALOG, "adult", replace(CATALOG["adult"], sha256=sums))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.may_close.set()
        server.shutdown()
        thread.join()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("total", [len(ARCHIVE), None])
def test_fetch_then_load(server, data_dir, total):
    server.headers = {"Content-Length": total} if total else {}
    calls = []
    assert datasets.fetch("adult", lambda *call: calls.append(call)) == data_dir / "adult"
    assert contents(data_dir) == FILES
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls[-1] == (len(ARCHIVE), total)
    assert datasets.describe("adult").status == "ready"
    assert datasets.load("adult").table["income"].to_list() == ["<=50K"] * 2_000 + [">50K"] * 10


def test_only_the_named_members_are_extracted(server, data_dir):
    nested = {f"census/{name}": content for name, content in FILES.items()}
    server.body = zipped({**nested, "Index": b"x", "../outside": b"x"})
    assert contents(datasets.fetch("adult")) == contents(data_dir) == FILES


def test_intact_files_are_kept_and_damaged_ones_repaired(server):
    folder = datasets.fetch("adult")
    datasets.fetch("adult")
    assert server.requests == 1
    (folder / "adult.test").write_bytes(b"damaged")
    assert contents(datasets.fetch("adult")) == FILES
    assert server.requests == 2


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"body": zipped({**FILES, "adult.test": b"other"})}, "checksum of 'adult.test'"),
        ({"body": zipped({"adult.data": FILES["adult.data"]})}, "holds no 'adult.test'"),
        ({"body": ARCHIVE[:900], "headers": {"Content-Length": 1000}}, "was cut short"),
        ({"body": b"ff\r\nPK", "headers": {"Transfer-Encoding": "chunked"}}, "was cut short"),
        ({"body": ARCHIVE[:900]}, "cut short"),
        ({"body": ARCHIVE.replace(b">50K", b">60K")}, "damaged"),
        ({"body": b"<html>Sign in</html>"}, "no zip archive"),
        ({"body": b"", "status": 404}, "HTTP 404"),
        ({"body": b"", "status": 503}, "HTTP 503"),
    ],
)
def test_a_failed_download_changes_nothing(server, data_dir, answer, problem):
    vars(server).update(answer)
    (data_dir / "adult").mkdir()
    (data_dir / "adult" / "adult.data").write_bytes(b"earlier")
    with pytest.raises(GlimError, match=problem):
        datasets.fetch("adult")
    assert contents(data_dir) == {"adult.data": b"earlier"}


def test_a_stalled_server_times_out(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.1)
    server.body = b"PK"
    server.may_close.clear()
    with pytest.raises(GlimError, match="timed out"):
        datasets.fetch("adult")


def test_an_interrupted_download_leaves_nothing(server, data_dir):
    server.body = ARCHIVE[:900]

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        datasets.fetch("adult", interrupt)
    assert contents(data_dir) == {}


def test_an_unwritable_folder_is_refused_before_the_download(server, data_dir):
    # A file in the folder's place stops root too, which permissions do not.
    (data_dir / "adult").touch()
    with pytest.raises(GlimError, match=r"Cannot write to .*adult.*GLIM_DATA_DIR"):
        datasets.fetch("adult")
    assert server.requests == 0


def test_nothing_is_requested_for_a_load_a_kaggle_set_or_the_built_in_one(server, data_dir):
    with pytest.raises(GlimError, match="glim-rs data fetch adult"):
        datasets.load("adult")
    with pytest.raises(GlimError, match="Sign in to Kaggle"):
        datasets.fetch("paysim")
    with pytest.raises(GlimError, match="built in"):
        datasets.fetch("loans")
    assert server.requests == 0
    assert list(data_dir.iterdir()) == []


@pytest.mark.parametrize("name", ["spam", "credit"])
def test_the_pinned_checksums_pass_the_real_files(server, public_file, name):
    files = {file: public_file(f"{name}/{file}").read_bytes() for file in CATALOG[name].files}
    server.body = zipped(files)
    assert contents(datasets.fetch(name)) == files
