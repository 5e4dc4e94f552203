"""Hints to LLVM about loops."""

from typing import Any

from llvmlite import ir


def keep_loops_short(module: Any) -> None:
    """Unroll only the loops whose length is a constant, and interleave none.

    Most of ours run a few times, over the columns. Copies of their bodies, with a prologue to
    choose among them, cost more than they save, both at run time and in the compiler.
    """
    hints = [
        module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
        module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(1)]),
    ]
    loop = module.add_metadata(hints)
    loop.operands = (loop, *hints)  # LLVM wants a loop's metadata to name itself first
    for function in module.functions:
        for block in function.blocks:
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)
