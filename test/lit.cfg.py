# ruff: noqa: F821
"""Configures lit, which supplies `config`. A test is a .tl, .tlir or .test file with RUN lines."""

import ctypes
import glob
import os
import platform
import resource
import shlex
import shutil

import lit.formats

config.name = "tlc"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".tl", ".tlir", ".test"]
config.excludes = ["Inputs", "unit", "device"]
config.test_source_root = os.path.join(config.source_root, "test")
config.test_exec_root = os.path.join(config.build_root, "test")

binaries = os.path.join(config.build_root, "bin")
config.substitutions += [
    ("%tlc", shlex.quote(os.path.join(binaries, "tlc"))),
    ("%python", shlex.quote(config.python)),
    ("%oldest_cpu", "x86-64" if platform.machine() == "x86_64" else "generic"),
    ("%cxx", shlex.quote(config.cxx)),
    ("%root", shlex.quote(config.source_root)),
    ("%build", shlex.quote(config.build_root)),
]
for name in ("HOME", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "ROCM_PATH", "HIP_DEVICE_LIB_PATH", "RUSTUP_HOME"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
config.environment["PATH"] = os.pathsep.join([binaries, config.llvm_tools, os.environ["PATH"]])
config.environment["TLC_CACHE_DIR"] = os.path.join(config.test_exec_root, "cache")
if config.sanitized:
    # Stack frames are several times as large, and the tests go to the limits of depth.
    resource.setrlimit(resource.RLIMIT_STACK, (256 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    # So that a test which expects a refusal does not take a report for one.
    config.environment["UBSAN_OPTIONS"] = "exitcode=99"
    # NVRTC gives a thread a signal stack of its own, which the sanitizer would then try to unmap.
    config.environment["ASAN_OPTIONS"] = "exitcode=99:use_sigaltstack=0"


nvcc = shutil.which("nvcc", path=config.environment["PATH"]) or ""
config.substitutions.append(("%toolkit", shlex.quote(os.path.dirname(os.path.dirname(nvcc)))))


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def has_file(variables, default, pattern):
    roots = [os.environ[name] for name in variables if name in os.environ] + [default]
    return any(glob.glob(os.path.join(root, pattern)) for root in roots)


def has_program(name):
    return shutil.which(name, path=config.environment["PATH"]) is not None


rocm = ["ROCM_PATH", "CONDA_PREFIX"]
features = {
    "gpu": has_gpu(),
    "optimised": config.optimised,
    "nvrtc": has_file(["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"], "/usr/local/cuda", "lib*/libnvrtc.so.1[23]"),
    "chromium": has_program("chromium"),
    "amdgpu": has_program("clang") and has_program("ld.lld"),
    "ocml": "HIP_DEVICE_LIB_PATH" in os.environ
    or any(has_file(rocm, "/opt/rocm", folder + "amdgcn/bitcode/ocml.bc") for folder in ("", "lib/")),
    **{name: has_program(name) for name in ("nvcc", "fatbinary", "nvdisasm", "hipcc", "cargo", "make", "dpkg-deb")},
}
config.available_features.update(name for name, present in features.items() if present)
