"""product.py TLC PROGRAM PREFIX: exits with 0 if the simulator gives C = A times B transposed."""

import subprocess
import sys

import numpy as np
import safetensors.numpy

tlc, program, prefix = sys.argv[1:]
random = np.random.default_rng(0)
a, b = (random.integers(-2, 3, (rows, 384)).astype(np.float16) for rows in (100, 64))
np.save(f"{prefix}.a.npy", a)
safetensors.numpy.save_file({"B": b}, f"{prefix}.b.safetensors")
inputs = ["--input", f"A={prefix}.a.npy", "--input", f"{prefix}.b.safetensors", "--save", f"{prefix}.c.safetensors"]
subprocess.run([tlc, program, "-t", "sm_90", "--passes", "none", "--run", "--on", "simulator", *inputs], check=True)
sys.exit(not np.array_equal(safetensors.numpy.load_file(f"{prefix}.c.safetensors")["C"], a.astype(float) @ b.T))
