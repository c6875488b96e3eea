#!/usr/bin/env python3
"""Compares tlc with TileLang on TileLang's own examples: the same source and bindings, results and times.

    examples.py PEERS --prepare CHECKOUT       builds TileLang's side into PEERS: needs TileLang and nvcc, but no GPU
    examples.py PEERS --tlc PATH --out DIR     checks and times both: needs a GPU and PyTorch, but no TileLang
    examples.py PEERS --tlc PATH --compile-times     source to cubin, cold, with both: needs TileLang

PEERS holds copies of the examples and the libraries built from them, so it can be taken to another machine.
A ratio is the peer's time over ours, so above 1 is faster.
"""

import sys
from pathlib import Path

from gpubench import command, example_catalog, tilelang_peers

if __name__ == "__main__":
    parser = command.parser(__doc__)
    parser.add_argument("peers", type=Path, metavar="PEERS")
    parser.add_argument("--prepare", type=Path, metavar="CHECKOUT", help="of TileLang, at the installed version")
    parser.add_argument("--compile-times", action="store_true")
    parser.set_defaults(name="examples")
    options = parser.parse_args()
    cases = example_catalog.cases(options.peers.resolve())
    if options.prepare:
        sys.exit(tilelang_peers.prepare(command.select(cases, options), options.prepare, options.peers.resolve()))
    if options.compile_times:
        ten = [case for case in command.select(cases, options) if case.row == example_catalog.EXAMPLES]
        sys.exit(tilelang_peers.compare_compile_times(ten, options))
    sys.exit(command.run(cases, options))
