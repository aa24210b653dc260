"""Prints NetworkX's answers about a list of edges: [source, target, weight, from, until]."""

import json
import sys
from pathlib import Path
from typing import Any

import networkx as nx


def earliest(edges: list[Any], start: str, is_directed: bool) -> dict[str, int]:
    """By plain reachability, in a graph with one node for each node and each time at which an edge opens."""
    times = sorted({edge[3] for edge in edges})
    unfolded: Any = nx.DiGraph()
    for node in {end for edge in edges for end in edge[:2]}:
        nx.add_path(unfolded, [(node, time) for time in times])
    for source, target, _, opens, closes in edges:
        for time in (own for own in times if opens <= own <= closes):
            unfolded.add_edge((source, time), (target, time))
            if not is_directed:
                unfolded.add_edge((target, time), (source, time))
    reached = sorted(nx.descendants(unfolded, (start, times[0])), reverse=True)
    return {node: time for node, time in reached if node != start}


def answers(edges: list[Any], starts: list[str], is_directed: bool) -> dict[str, Any]:
    graph: Any = nx.MultiDiGraph() if is_directed else nx.MultiGraph()
    graph.add_weighted_edges_from(edge[:3] for edge in edges)
    groups = nx.strongly_connected_components(graph) if is_directed else nx.connected_components(graph)

    def others(start: str, found: dict[str, Any]) -> list[Any]:
        return sorted([node, value] for node, value in found.items() if node != start)

    return {
        "groups": sorted([node, min(group), len(group)] for group in groups for node in group),
        "neighbours": [others(own, nx.single_source_shortest_path_length(graph, own, cutoff=2)) for own in starts],
        "paths": [others(own, nx.single_source_dijkstra_path_length(graph, own)) for own in starts],
        "reachable": [others(own, earliest(edges, own, is_directed)) for own in starts],
    }


if __name__ == "__main__":
    asked = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([answers(asked["edges"], asked["starts"], is_directed) for is_directed in (False, True)]))
