"""Reads events into the classes of OpenLineage's own client, and prints them as that client would send them."""

import json
import sys
import types
import typing
from pathlib import Path
from typing import Any

import attrs
from openlineage.client import facet_v2
from openlineage.client.event_v2 import RunEvent, RunState
from openlineage.client.serde import Serde

FACETS = {
    "parent": facet_v2.parent_run.ParentRunFacet,
    "errorMessage": facet_v2.error_message_run.ErrorMessageRunFacet,
    "schema": facet_v2.schema_dataset.SchemaDatasetFacet,
    "columnLineage": facet_v2.column_lineage_dataset.ColumnLineageDatasetFacet,
    "outputStatistics": facet_v2.output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet,
}


def build(kind: Any, value: Any) -> Any:  # noqa: ANN401 (both follow the client's own annotations)
    """Fails on a field that is unknown, missing or of the wrong type, and on what the client's validators refuse."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return build(arguments[0], value)
    if origin is list:
        return [build(arguments[0], item) for item in value]
    if origin is dict:
        is_facets = arguments[1].__name__.endswith("Facet")
        return {key: build(FACETS[key] if is_facets else arguments[1], item) for key, item in value.items()}
    if kind is RunState:
        return RunState(value)
    if not attrs.has(kind):
        if not isinstance(value, kind):
            raise TypeError(f"{value!r} is no {kind}")
        return value
    hints, fields = typing.get_type_hints(kind), attrs.fields_dict(kind)
    # The client sets the address of each schema itself, so a wrong one shows as a difference.
    return kind(**{key.lstrip("_"): build(hints[key], item) for key, item in value.items() if fields[key].init})


if __name__ == "__main__":
    events = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([Serde.to_dict(build(RunEvent, event)) for event in events]))
