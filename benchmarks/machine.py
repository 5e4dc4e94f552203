"""Sets the libraries up fairly for this processor, and measures what the processor can do."""

import ctypes
import os
import platform
import timeit
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from typing import Any

import numpy as np
from llvmlite import binding as llvm
from threadpoolctl import threadpool_info

PACKAGES = ["mixtura", "numba", "scikit-learn", "scikit-learn-intelex", "faiss-cpu", "superkmeans"]
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def has(feature: str) -> bool:
    return bool(llvm.get_host_cpu_features().get(feature))


def environment(avx2: bool) -> dict[str, str]:
    """The variables of a timing process, which the libraries read once, as they load.

    The BLAS kernel is named because the OpenBLAS in faiss's wheel takes a recent processor for a
    Prescott, and then runs up to five times too slowly.
    """
    variables = {name: text for name, text in os.environ.items() if "OPENBLAS" not in name}
    if has("avx2"):
        variables["OPENBLAS_CORETYPE"] = "SkylakeX" if has("avx512f") else "Haswell"
    return variables | AVX2 if avx2 else variables


def describe() -> dict[str, Any]:
    """The hardware and software of this process. Raises if a BLAS runs the wrong kernel."""
    for module in ("sklearn.cluster", "faiss", "superkmeans", "daal4py"):
        with suppress(ImportError):
            import_module(module)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    wanted = os.environ.get("OPENBLAS_CORETYPE")
    if wanted and kernels - {wanted}:
        raise RuntimeError(f"OpenBLAS runs {sorted(kernels)}, not {wanted}: the peers would suffer")

    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "processor": f"{llvm.get_host_cpu_name()} ({platform.machine()})",
        "threads": max(pool["num_threads"] for pool in threadpool_info()),
        "OpenBLAS kernel": ", ".join(sorted(kernels)),
        "oneDAL kernel": onedal_kernel(),
        "float32 GFLOP/s": round(flops_per_second("float32") / 1e9),
        "float64 GFLOP/s": round(flops_per_second("float64") / 1e9),
        "memory GB/s": round(bytes_per_second() / 1e9),
        "Python": platform.python_version(),
    } | {name: installed[name] for name in PACKAGES if name in installed}


def onedal_kernel() -> str:
    """oneDAL picks its own instruction set, and keeps AVX-512 for Intel's processors."""
    try:
        level = ctypes.CDLL("libonedal_core.so.4")["_Z22__daal_serv_cpu_detecti"](0)
    except (OSError, AttributeError):
        return "unknown"
    return {4: "AVX2", 6: "AVX-512"}.get(level, "baseline")


@cache
def flops_per_second(dtype: str) -> float:
    """The arithmetic limit: a large matrix product on all threads."""
    A, B, product = np.ones((3, 2048, 2048), dtype)
    return 2 * 2048**3 / min(timeit.repeat(lambda: np.matmul(A, B, product), number=1, repeat=4))


@cache
def bytes_per_second() -> float:
    """The memory limit: one read, on all threads, of an array far larger than the caches."""
    A = np.ones((2**16, 2**10))
    return A.nbytes / min(timeit.repeat(lambda: A @ A[0], number=1, repeat=4))
