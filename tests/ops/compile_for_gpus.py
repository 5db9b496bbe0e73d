"""Compiles every Triton op for real GPUs, with none present, and prints each build's use of registers as JSON."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget

from torchsvm_ops import variants
from torchsvm_ops.cuda import descent, matches, rows, smo_steps, sparse, values, words


class AbsentGPU:
    def __init__(self, capability):
        self.capability = capability

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def builds(capability):
    index, double = torch.int64, torch.float64
    for real in (torch.float32, double):
        yield rows.add_rows_program, (double, index, real, index, double, index, 9, 9, 9, 9), rows.TILE
        yield rows.gather_blocks_program, (real, index, real, index, index, 9, 9), rows.TILE
        text = (index, torch.int32, torch.uint8)
        yield words.add_words_program, (real, *text, double), words.SPAN
        yield words.sum_words_program, (double, *text, real), words.SPAN
        for letter, n_letters in ((torch.uint8, 4), (torch.uint8, 20), (torch.int32, 300)):
            sides = (letter, torch.uint8, index) * 2
            yield matches.match_words_program, (double, real, *sides, 9, 9, 9), {"N_LETTERS": n_letters, **matches.TILE}
        for width in variants.SMO_WIDTHS:
            arguments = (index, real, index, double, double, double, double, index, double, index, 2, 9)
            yield smo_steps.smo_program, arguments, smo_steps.build_options(real, width)
        for tile in sparse.TILES.values():
            yield sparse.sparse_product_program, (real, index, torch.int32, torch.float32, real, 9), tile
    for width in variants.DESCENT_WIDTHS:
        yield descent.greedy_descent_program, (index, *[double] * 5, 9, 9), descent.build_options(width)
    on_tensor_cores = [(torch.float16, 1, 64), (torch.float16, 2, 64)] if capability >= 80 else []
    for points, n_parts, width in [(torch.float32, 1, 50), *on_tensor_cores]:
        operands = (9, 9, 9, points, torch.float32, width, 1, 0.5, 0.5, 3, 0.5)
        options = values.build_options(points, n_parts)
        yield values.compute_rows_program, (torch.float32, index, index, index, *operands), options
        yield values.add_computed_rows_program, (double, index, index, double, index, *operands), options


def usage(cubin):
    tool = Path(triton.__file__).parent / "backends/nvidia/bin/cuobjdump"
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        report = subprocess.run([tool, "-res-usage", file.name], capture_output=True, text=True, check=True).stdout
    return {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", report)}


def described(op, build):
    facts = {"op": op.__name__, "shared": build.metadata.shared, "tensor_cores": "mma" in build.asm["ptx"]}
    return facts | usage(build.asm["cubin"])


if __name__ == "__main__":
    capability = int(sys.argv[1])
    triton.runtime.driver.set_active(AbsentGPU(capability))
    compiled = [(op, op.warmup(*arguments, grid=(1,), **options)) for op, arguments, options in builds(capability)]
    print(json.dumps([described(op, build) for op, build in compiled]))
