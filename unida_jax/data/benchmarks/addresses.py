"""Where each benchmark is published, with checksums and terms of use."""

import dataclasses
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    md5: str | None


@dataclasses.dataclass(frozen=True)
class Part:
    """Some domains of a benchmark: one archive from any of `mirrors`, and files kept beside it."""

    domains: tuple[str, ...]
    mirrors: tuple[RemoteFile, ...]
    lists: tuple[RemoteFile, ...] = ()

    @property
    def has_checksums(self) -> bool:
        return all(file.md5 for file in (*self.mirrors, *self.lists))


@dataclasses.dataclass(frozen=True)
class Publication:
    home_page: str
    terms: str
    parts: tuple[Part, ...]


def _drive(identifier: str) -> str:
    return (
        f"https://drive.usercontent.google.com/download?export=download&confirm=t&id={identifier}"
    )


def _visda(domain: str) -> Part:
    url = f"http://csr.bu.edu/ftp/visda17/clf/{domain}.tar"
    return Part((domain,), (RemoteFile(f"{domain}.tar", url, None),))


def _domainnet(domain: str, archive_md5: str, list_md5: str, folder: str = "") -> Part:
    base = "http://csr.bu.edu/ftp/visda/2019/multi-source"
    archive, cleaned = f"{domain}.zip", f"{domain}_train.txt"
    return Part(
        (domain,),
        (RemoteFile(archive, f"{base}/{folder}{archive}", archive_md5),),
        (RemoteFile(cleaned, f"{base}/domainnet/txt/{cleaned}", list_md5),),
    )


_FAIR_USE = (
    "The images belong to third parties. The authors offer them as fair use for non-commercial "
    "research and teaching; any other use needs each owner's permission."
)

PUBLICATIONS: Mapping[str, Publication] = {
    "office31": Publication(
        "https://faculty.cc.gatech.edu/~judy/domainadapt/",
        "We know of no licence for these images; see the home page before any use beyond research.",
        (
            Part(
                ("amazon", "dslr", "webcam"),
                (
                    RemoteFile(
                        "domain_adaptation_images.tar.gz",
                        _drive("0B4IapRTv9pJ1WGZVd1VDMmhwdlE&resourcekey=0-gNMHVtZfRAyO_t2_WrOunA"),
                        "1b536d114869a5a8aa4580b89e9758fb",
                    ),
                    RemoteFile(
                        "office31.tar.gz",
                        "https://cornell.box.com/shared/static/3v2ftdkdhpz1lbbr4uhu0135w7m79p7q",
                        "89818e596f3cdda1d56da0f077435faa",
                    ),
                ),
            ),
        ),
    ),
    "officehome": Publication(
        "https://www.hemanthdv.org/officeHomeDataset.html",
        _FAIR_USE,
        (
            Part(
                ("art", "clipart", "product", "real_world"),
                tuple(
                    RemoteFile(
                        "OfficeHomeDataset_10072016.zip",
                        _drive(identifier),
                        "b1c14819770c4448fd5b6d931031c91c",
                    )
                    for identifier in (
                        "0B81rNlvomiwed0V1YUxQdC1uOTg&resourcekey=0-2SNWq0CDAuWOBRRBL7ZZsw",
                        "1uY0pj7oFsjMxRwaD3Sxy0jgel0fsYXLC",
                    )
                ),
            ),
        ),
    ),
    "visda": Publication(
        "https://github.com/VisionLearningGroup/taskcv-2017-public",
        "For non-commercial research and teaching only. The images must not be passed on.",
        (_visda("train"), _visda("validation")),
    ),
    "domainnet": Publication(
        "http://ai.bu.edu/M3SDA/",
        _FAIR_USE,
        (
            _domainnet(
                "painting",
                "1ae32cdb4f98fe7ab5eb0a351768abfd",
                "7db0e7ca73ad9982f6e1f7f3ef372c0a",
                "groundtruth/",
            ),
            _domainnet(
                "real", "dcc47055e8935767784b7162e7c7cca6", "8ebf02c2075fadd564705f0dc7cd6291"
            ),
            _domainnet(
                "sketch", "658d8009644040ff7ce30bb2e820850f", "1233bd18aa9a8a200bf4cecf1c34ef3e"
            ),
            _domainnet(
                "clipart",
                "cd0d8f2d77a4e181449b78ed62bccf1e",
                "b4349693a7f9c05c53955725c47ed6cb",
                "groundtruth/",
            ),
            _domainnet(
                "infograph", "720380b86f9e6ab4805bb38b6bd135f8", "379b50054f4ac2018dca4f89421b92d9"
            ),
            _domainnet(
                "quickdraw", "bdc1b6f09f277da1a263389efe0c7a66", "b732ced3939ac8efdd8c0a889dca56cc"
            ),
        ),
    ),
}
