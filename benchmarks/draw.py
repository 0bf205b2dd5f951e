"""Time `draw` from tensor to SVG, beside torchviz if it is installed: `python benchmarks/draw.py`.

Both use the Graphviz inside pygraphviz. Each measurement has a process of its own, because a
deep graph can crash one.
"""

import importlib.util
import re
import statistics
import subprocess
import sys
import time

CASES = ["llama-12", "chain-5000", "chain-20000"]
REPEATS, SECONDS_ALLOWED = 3, 120


def build(case):
    import torch

    torch.manual_seed(0)
    kind, size = case.split("-")
    if kind == "chain":
        y = torch.ones(4, requires_grad=True)
        for _ in range(int(size)):
            y = y.sin()
        return y, None
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=int(size), **sizes))
    ids = torch.randint(64, (2, 8))
    return model(ids, labels=ids).loss, model


def with_whygrad(result, model):
    import whygrad

    return whygrad.draw(result, model=model)._repr_html_()


def with_torchviz(result, model):
    import pygraphviz
    import torchviz

    source = torchviz.make_dot(result, dict(model.named_parameters()) if model else None).source
    return pygraphviz.AGraph(string=source).draw(format="svg", prog="dot").decode()


def measure(tool, case):
    result, model = build(case)
    draw = {"whygrad": with_whygrad, "torchviz": with_torchviz}[tool]
    draw(*build("chain-1"))  # imports are not part of the time
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        try:
            svg = draw(result, model)
        except RecursionError:
            return "RecursionError"
        seconds.append(time.perf_counter() - start)
    width, height = map(float, re.search(r'viewBox="([^"]+)"', svg)[1].split()[2:])
    return f"{statistics.median(seconds):6.2f} s  {width:,.0f} x {height:,.0f}"


def main():
    tools = ["whygrad", "torchviz"] if importlib.util.find_spec("torchviz") else ["whygrad"]
    print(f"Median of {REPEATS} runs, and the picture's viewBox. Tools: {', '.join(tools)}.")
    for case in CASES:
        for tool in tools:
            command = [sys.executable, __file__, tool, case]
            try:
                done = subprocess.run(
                    command, capture_output=True, text=True, timeout=SECONDS_ALLOWED
                )
                outcome = done.stdout.rstrip() or f"exit {done.returncode}: {done.stderr[-200:]}"
            except subprocess.TimeoutExpired:
                outcome = f"not done in {SECONDS_ALLOWED} s"
            print(f"{case:12} {tool:9} {outcome}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(measure(*sys.argv[1:]))
    else:
        main()
