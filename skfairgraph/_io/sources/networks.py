"""Files that hold nodes and edges together."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from io import BytesIO, StringIO
from typing import Any

import pandas as pd

from ..tables.table import Column, Table, matches
from .frames import from_frame
from .start import Start
from .text import Text


@dataclass(frozen=True)
class Network:
    """A graph file as two tables."""

    nodes: Table  # its first column has the ids
    edges: Table  # its first two columns name each edge's ends by their keys
    keys: Column  # what the file calls each node, which need not be its id
    directed: bool | None = None  # None where the format does not tell


def from_networkx(graph: Any, source: str) -> Network:
    nodes = [
        (key, {**graph.graph.get("node_default", {}), **attributes})
        for key, attributes in graph.nodes(data=True)
    ]
    edges = [
        (start, end, {**graph.graph.get("edge_default", {}), **attributes})
        for start, end, attributes in graph.edges(data=True)
    ]
    return _from_lists(source, nodes, edges, graph.is_directed())


def _from_lists(source: str, nodes: list[Any], edges: list[Any], directed: bool | None) -> Network:
    """From (key, attributes) for each node, and (key, key, attributes) for each edge."""
    keys, attributes = [key for key, _ in nodes], _attributes(each for _, each in nodes)
    for name in ("id", "label", "name"):  # many writers repeat the key as an attribute
        if name in attributes and list(map(str, attributes[name])) == list(map(str, keys)):
            del attributes[name]
    attributes.insert(0, "node" if "id" in attributes else "id", pd.Series(keys, dtype=object))

    links = _attributes(each for _, _, each in edges)
    links = links.drop(columns=["source", "target", "id", "key"], errors="ignore")
    if "weight" in links:
        links["weight"] = links["weight"].where(links["weight"].notna(), 1)
    for place, name in enumerate(["source", "target"]):
        links.insert(place, name, pd.Series([each[place] for each in edges], dtype=object))
    table = from_frame(attributes, f"{source} (nodes)")
    return Network(table, from_frame(links, f"{source} (edges)"), table.columns[0], directed)


def _attributes(records: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Nested attributes, such as how a node is drawn, are left out."""
    flat = [{k: v for k, v in each.items() if not isinstance(v, dict)} for each in records]
    return pd.DataFrame(flat, index=pd.RangeIndex(len(flat)), dtype=object)


def read_xml(source: str, content: bytes) -> Network:
    import networkx as nx

    read = nx.read_gexf if b"<gexf" in content[:4096] else nx.read_graphml
    return from_networkx(read(BytesIO(content)), source)


def read_gml(text: Text) -> Network:
    """networkx numbers the nodes, and writes their real ids as labels."""
    import networkx as nx

    network = from_networkx(nx.parse_gml(text.text, label=None), text.source)
    nodes, (keys, *others) = network.nodes, network.nodes.columns
    if not nodes.has("label") or len((labels := nodes.find("label")).distinct[1]) < len(nodes):
        return network
    columns = [replace(labels, name=keys.name), *(each for each in others if each is not labels)]
    return replace(network, nodes=replace(nodes, columns=columns))


def read_pajek(text: Text) -> Network:
    import networkx as nx

    # networkx reads the first kind of link as it should, and all others as if they were that too.
    content = re.sub(r"(?im)^\*(arcs|edges)[^\n]*\s*(?=\*|\Z)", "", text.text)
    kinds = {each.lower() for each in re.findall(r"(?im)^\*((?:arcs|edges)\w*)", content)}
    declared = re.search(r"(?i)\*vertices\s+(\d+)[^\n]*\s+\d+ +\S", content)
    if len(kinds) > 1 or kinds - {"arcs", "edges"} or not declared:
        raise ValueError("it needs named vertices, and either *Arcs or *Edges. Save it as GraphML.")
    graph = nx.parse_pajek(content)
    if len(graph) != int(declared[1]):
        raise ValueError("two of its vertices have one name, or a link names an unknown one.")
    for _, attributes in graph.nodes(data=True):
        for name in ("id", "x", "y", "shape"):  # its number, and how it is drawn
            attributes.pop(name, None)
    return from_networkx(graph, text.source)


def read_gdf(text: Text) -> Network:
    """Two comma-separated tables, whose headers give a type after each name."""

    def locate(rows: list[list[str]]) -> Start:
        names = [cell.rpartition(">")[2].split()[0] for cell in rows[0]]
        return Start((len(names),), 1, names)

    double_quoted = re.sub(r"(?<=[>,\n])'(.*?)'(?=[,\n])", r'"\1"', text.text)
    above, mark, below = double_quoted.partition("edgedef>")
    text = replace(text, delimiters=",")
    nodes = replace(text, text=above).table(locate)
    # Empty lines stand in for the nodes, so that the edges keep their row numbers.
    edges = replace(text, text="\n" * above.count("\n") + (mark + below or "node1,node2"))
    links = edges.table(locate)
    is_directed = any(matches(each.text, "(?i)true").all() for each in links.named("directed"))
    return Network(nodes, links, nodes.columns[0], is_directed or None)


def read_json(text: Text) -> Network | Table:
    """One of networkx's three forms, Neo4j's export, or a data frame's records or columns."""
    try:
        content = json.loads(text.text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        content = [json.loads(line) for line in text.text.split("\n") if line.strip()]
    if isinstance(content, dict) and {"nodes", "elements"} & set(content):
        return _from_graph_json(text.source, content)
    if isinstance(content, list) and content and {"type", "id", "labels"} <= set(content[0]):
        return _from_neo4j_json(text.source, content)
    if isinstance(content, dict) and {"columns", "data"} <= set(content):  # pandas' "split"
        content = [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    if isinstance(content, dict) and {"schema", "data"} <= set(content):  # pandas' "table"
        return from_frame(pd.read_json(StringIO(text.text), orient="table"), text.source)
    is_one_record = isinstance(content, dict) and not any(
        isinstance(each, dict | list) for each in content.values()
    )
    return from_frame(
        pd.DataFrame([content] if is_one_record else content, dtype=object), text.source
    )


def _from_neo4j_json(source: str, records: list[dict[str, Any]]) -> Network:
    nodes = [(each["id"], each.get("properties", {})) for each in records if "start" not in each]
    edges = [
        (each["start"]["id"], each["end"]["id"], each.get("properties", {}))
        for each in records
        if "start" in each
    ]
    return _from_lists(source, nodes, edges, None)


def _from_graph_json(source: str, content: dict[str, Any]) -> Network:
    """Node-link data is read here: networkx would invent unknown nodes, and drop repeated edges."""
    if "adjacency" in content:
        import networkx as nx

        return from_networkx(nx.adjacency_graph(content), source)
    if "elements" in content:  # Cytoscape's
        nodes, edges = (
            [each["data"] for each in content["elements"][k]] for k in ("nodes", "edges")
        )
        for each in nodes:
            if str(each.get("value")) == each["id"]:  # the id again, with its type
                each["id"] = each.pop("value")
    else:
        nodes, edges = content["nodes"], content["links" if "links" in content else "edges"]

    def key(value: Any) -> Any:
        return tuple(value) if isinstance(value, list) else value

    return _from_lists(
        source,
        [(key(each.pop("id", at)), each) for at, each in enumerate(nodes)],
        [(key(each["source"]), key(each["target"]), each) for each in edges],
        content.get("directed"),
    )


def read_neo4j(text: Text) -> Network:
    """APOC exports one table: the nodes' rows and columns, and then those of the relationships."""
    table = replace(text, delimiters=",").table(lambda rows: Start((), 1, rows[0]))
    if table.lost_rows:
        raise table.lost_rows[0]
    split, is_node = table.names.index("_start"), table.columns[0].is_filled
    nodes = replace(table, columns=table.columns[:split]).where(is_node)
    edges = replace(table, columns=table.columns[split:]).where(~is_node)
    return Network(nodes, edges, nodes.columns[0])
