"""Benchmarks of the path through a remote provider, against an OpenAI-compatible server on loopback.

python bench/providers.py serve       the real local model behind it, reading whole chunks, for a quality run
python bench/providers.py batching    1,000 chunks at 100 ms a request: the defaults against one at a time
"""

import argparse
import json
import multiprocessing
import os
import runpy
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import freshdex
from freshdex.core.system import cores
from freshdex.models import clip, files
from freshdex.models.encoders import open_encoder

Provider = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "providers.py"))["Provider"]


def serve(args):
    encoder, slots = open_encoder(files.locate(args.model, download=True)), threading.Semaphore(cores())

    def encode(texts, model, dimensions):
        provider.requests.clear()  # a long run would otherwise keep every text
        provider.inputs.clear()
        with slots:
            return [encoder(clip(text, args.tokens * 8), args.tokens) for text in texts]

    with Provider(key="", port=args.port) as provider, suppress(KeyboardInterrupt):
        provider.encode = encode
        model = f"{Path(args.model).name}-{args.tokens}"
        for name, value in provider.environment(model=model, batch_size=32, concurrency=cores()).items():
            print(f"export {name}={value}", flush=True)
        threading.Event().wait()


def stand_in(pipe, latency, dimensions):
    """In a process of its own, as a real server takes none of the client's interpreter time."""
    import numpy as np

    row = np.random.default_rng(0).normal(size=dimensions)
    with Provider(latency=latency) as provider:
        provider.encode = lambda texts, *_: [row] * len(texts)
        pipe.send(provider.environment())
        pipe.recv()
        pipe.send((len(provider.requests), len(provider.inputs)))


def timed(args, settings):
    """The time that `index()` takes once the text is indexed: sending, decoding and storing."""
    pipe, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=stand_in, args=(theirs, args.latency, args.dimensions), daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "code")
        root.mkdir()
        for n in range(args.chunks):
            body = "".join(f"    total += weigh(request.items[{line}], {n})\n" for line in range(18))
            (root / f"handler_{n}.py").write_text(f"def handler_{n}(request, total):\n{body}")
        os.environ.update(pipe.recv() | settings | {"FRESHDEX_HOME": str(Path(folder, "home"))})
        with freshdex.Index(root) as index:
            index.search("handler", mode="keyword")
            began = time.perf_counter()
            status = index.index()
            seconds = time.perf_counter() - began
    pipe.send("stop")
    requests, inputs = pipe.recv()
    server.join()
    assert (status.vector_coverage, inputs) == (1, args.chunks), status
    return {"seconds": round(seconds, 3), "requests": requests}


def batching(args):
    def settings(value):
        return {"FRESHDEX_EMBEDDING__BATCH_SIZE": value, "FRESHDEX_EMBEDDING__CONCURRENCY": value}

    runs = [timed(args, settings("0")) for _ in range(3)]  # the first also pays for importing the HTTP client
    batched, single = sorted(runs, key=lambda run: run["seconds"])[1], timed(args, settings("1"))
    speedup = round(single["seconds"] / batched["seconds"], 1)
    print(json.dumps({"chunks": args.chunks, "defaults": runs, "one_at_a_time": single, "median_speedup": speedup}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    serving = commands.add_parser("serve")
    serving.add_argument("--model", default=files.DEFAULT_MODEL, help="a hub name or a folder")
    serving.add_argument("--tokens", type=int, default=256, help="how much of each input the model reads")
    serving.add_argument("--port", type=int, default=0, help="keep it the same to reuse cached vectors")
    serving.set_defaults(run=serve)
    timing = commands.add_parser("batching")
    timing.add_argument("--chunks", type=int, default=1000)
    timing.add_argument("--latency", type=float, default=0.1, help="seconds a request")
    timing.add_argument("--dimensions", type=int, default=1536)
    timing.set_defaults(run=batching)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
