"""The graph behind a finding, with the fault marked."""

from torch import Tensor

from whygrad.graph.picture import Picture
from whygrad.graph.read import node_id, read, walk
from whygrad.internals import Node

MOST_NODES = 2000


def picture(roots: list[Tensor], node: Node | None, note: str) -> Picture | None:
    firsts = [root.grad_fn for root in roots if root.grad_fn is not None]
    if node is None or len(walk(firsts)) > MOST_NODES:
        return None
    return Picture(read([("", root) for root in roots]))._marked(node_id(node), note)
