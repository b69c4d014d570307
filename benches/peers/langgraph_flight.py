"""The benchmark's flight in LangGraph, checkpointed to SQLite: LEGS WIDTH COMMAND."""

import operator
import subprocess
import sys
from collections.abc import Callable
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class State(TypedDict):
    done: Annotated[list[str], operator.add]


def leg(name: str, command: str) -> Callable[[State], State]:
    def run(_: State) -> State:
        subprocess.run(command, shell=True, check=True)
        return {"done": [name]}

    return run


def fly(legs: int, width: int, command: str) -> None:
    graph = StateGraph(State)
    for n in range(legs):
        graph.add_node(f"n{n}", leg(f"n{n}", command))
        graph.add_edge(f"n{n - width}" if n >= width else START, f"n{n}")
    with SqliteSaver.from_conn_string("checkpoints.db") as saver:
        config = {"configurable": {"thread_id": "p"}, "recursion_limit": legs + 1, "max_concurrency": width}
        ended = graph.compile(checkpointer=saver).invoke({"done": []}, config, durability="sync")
    assert len(ended["done"]) == legs


fly(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
