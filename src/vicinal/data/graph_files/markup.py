"""XML without namespaces, since programs disagree about them, and without entities."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from vicinal.data.tables import read_bytes
from vicinal.errors import InputError
from vicinal.files import reading

_LINE = "#line"


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def only_graph(path: Path, form: str) -> tuple[Element, Element]:
    """A file's root, and the one graph in it."""
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes[_LINE] = str(parser.CurrentLineNumber)
        builder.start(tag.rpartition(":")[2], attributes)

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(
            f"{path}, row {parser.CurrentLineNumber} uses the XML entity {name!r}. Entities can "
            "read other files or fill the memory, so write its text in its place."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    with reading(path, form, expat.ExpatError, LookupError):
        parser.Parse(read_bytes(path).lstrip(), True)
    root = builder.close()
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise InputError(
            f"{path} holds {len(graphs)} graphs in {form} form. Save one graph to each file."
        )
    return root, graphs[0]
