import dataclasses
import hashlib
import http.server
import io
import os
import shutil
import tarfile
import threading
import types

import pytest

from tests.miniatures import write_miniature
from unida_jax.data.benchmarks import transfer
from unida_jax.data.benchmarks.addresses import PUBLICATIONS
from unida_jax.data.benchmarks.download import download
from unida_jax.errors import UserError

OFFICIAL = "domain_adaptation_images.tar.gz"
PAGES = {
    "not an archive": b"text",
    "web page": b"<html>Sign in",
    "quota": b"<!DOCTYPE html><title>Google Drive - Quota exceeded</title>",
}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server on loopback. `publish` serves a file and makes its checksum the expected one."""
    state = types.SimpleNamespace(files={}, requests=[], cut=None, ranges=True, busy=0, sent=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path[1:])
            if (body := state.files.get(self.path[1:])) is None:
                return self.send_error(404)
            if state.busy:
                state.busy -= 1
                return self.send_error(503)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if state.ranges else 0
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            piece = body[start:][: state.cut]
            state.sent += len(piece)  # Before the client has it, and the test goes on.
            self.wfile.write(piece)

    monkeypatch.setattr(transfer, "WAIT", 0)

    def publish(benchmark, name, body):
        def sign(files):
            md5 = hashlib.md5(body).hexdigest()
            return [
                dataclasses.replace(f, md5=f.md5 and md5) if f.name == name else f for f in files
            ]

        state.files[name] = body
        publication = PUBLICATIONS[benchmark]
        parts = [
            dataclasses.replace(part, mirrors=sign(part.mirrors), lists=sign(part.lists))
            for part in publication.parts
        ]
        monkeypatch.setitem(PUBLICATIONS, benchmark, dataclasses.replace(publication, parts=parts))

    state.publish = publish
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UNIDA_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        server.shutdown()


def pack(root, kind, inside="."):
    archive = shutil.make_archive(root.parent / "packed", kind, root, inside)
    return (root.parent / archive).read_bytes()


@pytest.fixture
def office31(tmp_path):
    return write_miniature("office31", tmp_path / "origin", images_per_class=1)


def contents(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


def test_first_use_downloads_once_and_states_the_terms(mirror, office31, tmp_path, load, caplog):
    mirror.publish("office31", OFFICIAL, pack(office31, "gztar"))
    for _ in range(2):
        assert len(load("amazon", "webcam", "office31").source) == 31
    assert download("Office-31", tmp_path) == tmp_path / "office31"
    assert mirror.requests == [OFFICIAL]
    assert "Terms:" in caplog.text
    assert contents(tmp_path) == ["office31", "origin"]


def test_the_next_address_is_tried_and_existing_domains_stay(mirror, office31, tmp_path):
    mirror.publish("office31", "office31.tar.gz", pack(office31.parent, "gztar", "office31"))
    data_dir = tmp_path / "data"
    (data_dir / "office31/dslr/mine").mkdir(parents=True)
    (data_dir / ".office31.partial/office31/amazon").mkdir(parents=True)
    root = download("office31", data_dir)
    assert (contents(data_dir), contents(root)) == (["office31"], ["amazon", "dslr", "webcam"])
    assert (contents(root / "dslr"), contents(root / "amazon")) == (["mine"], ["images"])


def test_only_the_needed_domain_of_domainnet_is_fetched(mirror, tmp_path, load):
    root = write_miniature("domainnet", tmp_path / "origin", images_per_class=1, domains=["real"])
    mirror.publish("domainnet", "real.zip", pack(root, "zip", "real"))
    mirror.publish("domainnet", "real_train.txt", (root / "real_train.txt").read_bytes())
    assert len(load("real", "real", "domainnet").source) == 345
    assert contents(tmp_path / "domainnet") == ["real", "real_train.txt"]


def test_without_a_checksum_only_an_explicit_download_fetches(mirror, tmp_path, load):
    root = write_miniature("visda", tmp_path / "origin", images_per_class=1)
    for domain in ("train", "validation"):
        mirror.publish("visda", f"{domain}.tar", pack(root, "tar", domain))
    with pytest.raises(UserError, match="unida download visda"):
        load("train", "validation", "visda")
    assert not mirror.requests
    download("visda", tmp_path)
    assert len(load("train", "validation", "visda").target) == 12


@pytest.mark.parametrize(
    "fault", ["404", "checksum", "web page", "quota", "not an archive", "unsafe path"]
)
def test_a_failure_leaves_nothing_and_says_what_to_do(fault, mirror, office31, tmp_path):
    body = pack(office31, "gztar")
    if fault == "unsafe path":
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo("../../outside"))
        body = buffer.getvalue()
    if fault != "404":
        mirror.publish("office31", OFFICIAL, PAGES.get(fault, body))
    if fault == "checksum":
        mirror.files[OFFICIAL] += b"\0"
    with pytest.raises(UserError, match=f"(?s)fetch.*{OFFICIAL}.*unpack into .*office31") as error:
        download("office31", tmp_path / "data")
    assert fault in str(error.value)
    assert contents(tmp_path / "data") == []


def test_a_transfer_carries_on_through_cuts_refusals_and_runs(mirror, tmp_path):
    body, url = bytes(range(256)) * 4096, os.environ["UNIDA_MIRROR"] + "big"
    arguments = url, tmp_path / "big", hashlib.md5(body).hexdigest()
    mirror.files["big"], mirror.cut, mirror.ranges = body, 2**17, False
    with pytest.raises(transfer.TransferError, match="carries on"):
        transfer.transfer(*arguments)
    mirror.files["big"] = PAGES["quota"]
    with pytest.raises(transfer.TransferError, match="quota"):
        transfer.transfer(*arguments)

    mirror.files["big"], mirror.ranges, mirror.busy, mirror.sent = body, True, 2, 0
    assert transfer.transfer(*arguments).read_bytes() == body
    assert mirror.sent == len(body) - 2**17


def test_an_unknown_name_lists_the_choices(tmp_path):
    with pytest.raises(UserError, match="office31, officehome, visda, domainnet"):
        download("digits", tmp_path)
