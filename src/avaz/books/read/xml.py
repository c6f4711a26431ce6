"""XML from an archive, with no entity expanded and nothing fetched."""

import zipfile
from typing import Any

from lxml import etree

from avaz.books.read.limits import markup_member

Element = Any
SAFE: dict[str, Any] = {"resolve_entities": False, "no_network": True, "remove_comments": True, "remove_pis": True}


def parse_member(archive: zipfile.ZipFile, name: str) -> Element:
    """A package's own files are forgiven small faults, such as a bare & in a title."""
    try:
        root = etree.fromstring(archive.read(markup_member(archive, name)), etree.XMLParser(recover=True, **SAFE))
    except etree.XMLSyntaxError:
        root = None
    if root is None:
        raise zipfile.BadZipFile(f"{name} is not XML")
    return root


def name_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2].lower() if isinstance(element.tag, str) else ""


def text_of(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())


def value_of(parent: Element, path: str) -> str | None:
    element = parent.find(path)
    return None if element is None else attribute_of(element, "val")


def attribute_of(element: Element, name: str) -> str | None:
    """In the element's own namespace, which differs between strict and transitional files."""
    value: str | None = element.get(f"{element.tag.rpartition('}')[0]}}}{name}")
    return value
