"""What the processor offers, or what `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` hold it to."""

from numba import config
from numba.core.codegen import get_host_cpu_features

FEATURES = frozenset(
    (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)

REGISTER_BYTES = 64 if "+avx512f" in FEATURES else 32 if FEATURES & {"+avx", "+avx2"} else 16
REGISTER_COUNT = 32 if FEATURES & {"+avx512f", "+neon"} else 16

#: Four wide accumulators take half of the registers.
WIDE_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8

HAS_PERMUTE = bool(FEATURES & {"+avx2", "+avx512f"})
HAS_VNNI = ("+avx512vnni" if REGISTER_BYTES == 64 else "+avxvnni") in FEATURES
_HAS_BYTE_PAIRS = ("+avx512bw" if REGISTER_BYTES == 64 else "+avx2") in FEATURES

#: The largest signed byte that `dot_bytes` multiplies exactly; 0 where it has no instruction.
#: Without VNNI, two products must fit in 16 bits.
BYTE_DOT_LIMIT = 127 if HAS_VNNI else 63 if _HAS_BYTE_PAIRS else 0
