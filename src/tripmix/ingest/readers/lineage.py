"""Rewrites a query so that each row of its result has the position of its first source row.

The rewrite works on DuckDB's serialised syntax tree. `source` and each CTE get a traced copy with
one more column, which only FROM clauses use, so subqueries in expressions are unchanged.
"""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from itertools import count
from typing import Any

import duckdb

from tripmix.errors import UsageError

POSITION = "__tripmix_position"
TRACED_SOURCE = "__traced_source"
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")

type Node = dict[str, Any]


def add_position_column(connection: duckdb.DuckDBPyConnection, query: str, setting: str) -> str:
    """Return `query` over TRACED_SOURCE, with the further column POSITION.

    Raises a `UsageError` that names `setting` unless `query` is one SELECT that can be traced.
    """
    tracer = _Tracer(connection, setting)
    node = tracer.parse_select(query)
    for table in _walk_nodes(node, "TABLE_FUNCTION", skipped=None):
        if (name := table["function"]["function_name"].lower()) not in _TABLE_FUNCTIONS:
            raise UsageError(f"{setting} can read only the table source, and calls {name}.")
    tree = {"error": False, "statements": [{"node": tracer.trace_query(node, POSITION, {})}]}
    return connection.execute("select json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]


def _walk_nodes(tree: Any, node_type: str, skipped: str | None = "subquery") -> Iterator[Node]:
    """Yield the nodes of `node_type` in `tree`, except those below a key named `skipped`."""
    if isinstance(tree, dict):
        if tree.get("type") == node_type:
            yield tree
        tree = [child for key, child in tree.items() if key != skipped]
    for child in tree if isinstance(tree, list) else []:
        yield from _walk_nodes(child, node_type, skipped)


@cache
def _list_aggregates() -> set[str]:
    query = "select function_name from duckdb_functions() where function_type = 'aggregate'"
    with duckdb.connect() as connection:
        return {name for (name,) in connection.execute(query).fetchall()}


class _Tracer:
    def __init__(self, connection: duckdb.DuckDBPyConnection, setting: str) -> None:
        self._connection = connection
        self._setting = setting
        self._names = (f"{POSITION}_{number}" for number in count())

    def parse_select(self, query: str) -> Node:
        [(text,)] = self._connection.execute("select json_serialize_sql(?)", [query]).fetchall()
        tree = json.loads(text)
        if tree["error"] or len(tree["statements"]) != 1:
            detail = tree.get("error_message", "") if tree.get("error_type") == "parser" else ""
            raise UsageError(f"{self._setting} must be exactly one SELECT. {detail}".strip())
        return tree["statements"][0]["node"]

    def trace_query(self, node: Node, name: str, ctes: dict[str, Any]) -> Node:
        """Return a copy of the query `node` with the position as its last column, `name`."""
        node = deepcopy(node)
        entries = node["cte_map"]["map"]
        for entry in list(entries):
            ctes = ctes | {entry["key"].lower(): (entry, entries, ctes)}
        if node["type"] == "SELECT_NODE":
            is_distinct = self._trace_select(node, name, ctes)
        elif node.get("setop_type") in ("UNION", "UNION_BY_NAME"):
            node["children"] = [self.trace_query(child, name, ctes) for child in node["children"]]
            is_distinct = not node["setop_all"]
            node["setop_all"] = True
        else:
            raise UsageError(
                f"{self._setting} cannot keep line numbers through EXCEPT, INTERSECT or recursion "
                "in a FROM clause. Use a join, or a subquery in WHERE."
            )
        if not is_distinct:
            return node
        outer = self.parse_select(
            f"select * exclude ({name}), min({name}) as {name} from (select 1) group by all"
        )
        outer["from_table"]["subquery"]["node"] = node | {"modifiers": []}
        is_limited = any("LIMIT" in modifier["type"] for modifier in node["modifiers"])
        return outer | {"modifiers": node["modifiers"] if is_limited else []}

    def _trace_select(self, node: Node, name: str, ctes: dict[str, Any]) -> bool:
        """Add the column `name` to `node`. Remove a plain DISTINCT, and return if it had one."""
        columns = self._trace_table(node["from_table"], ctes)
        for star in _walk_nodes([node[key] for key in node if key != "cte_map"], "STAR"):
            relation = star["relation_name"].lower()
            if not star["expr"]:
                star["exclude_list"] += [c for c in columns if relation in ("", columns[c].lower())]
        calls = _walk_nodes([node["select_list"], node["having"]], "FUNCTION")
        is_aggregate = (
            node["group_sets"]
            or node["aggregate_handling"] == "FORCE_AGGREGATES"
            or any(call["function_name"].lower() in _list_aggregates() for call in calls)
        )
        position = f"coalesce({', '.join([*columns, 'null::bigint'])})"
        position = f"min({position})" if is_aggregate else position
        node["select_list"] += self.parse_select(f"select {position} as {name}")["select_list"]
        distinct = [m for m in node["modifiers"] if m.get("distinct_on_targets") == []]
        node["modifiers"] = [modifier for modifier in node["modifiers"] if modifier not in distinct]
        return bool(distinct)

    def _trace_table(self, table: Node, ctes: dict[str, Any]) -> dict[str, str]:
        """Point `table` to traced relations. Return their position columns, with their aliases."""
        name = next(self._names)
        if table["type"] == "JOIN":
            columns = self._trace_table(table["left"], ctes)
            is_filter = table["join_type"] in ("SEMI", "ANTI")
            return columns if is_filter else columns | self._trace_table(table["right"], ctes)
        if table["type"] == "PIVOT" and not table["aggregates"]:  # this is UNPIVOT
            return self._trace_table(table["source"], ctes)
        if table["type"] == "SUBQUERY":
            table["subquery"]["node"] = self.trace_query(table["subquery"]["node"], name, ctes)
            return {name: table["alias"]}
        if table["type"] in ("PIVOT", "SHOW_REF"):
            raise UsageError(
                f"{self._setting} cannot keep line numbers through PIVOT. Use GROUP BY."
            )
        table_name = table.get("table_name", "").lower()
        if table_name in ctes and not table["schema_name"]:
            entry, entries, outer_ctes = ctes[table_name]
            query = self.trace_query(entry["value"]["query_node"], name, outer_ctes)
            copy = {"key": name, "value": entry["value"] | {"query_node": query}}
            entries.insert(entries.index(entry), copy)
            select = f"from {name}"
        elif table_name == "source":
            select = f"select * rename ({POSITION} as {name}) from {TRACED_SOURCE}"
        else:
            return {}
        attributes = {key: table[key] for key in ("column_name_alias", "sample")}
        attributes["alias"] = table["alias"] or table_name
        table.clear()
        table.update(self.parse_select(f"from ({select})")["from_table"] | attributes)
        return {name: table["alias"]}
