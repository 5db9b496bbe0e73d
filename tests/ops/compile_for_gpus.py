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

from torchsvm_ops.cuda import matches, rows, smo_steps, words


class AbsentGPU:
    def __init__(self, capability):
        self.capability = capability

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def builds():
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
        for width in smo_steps.WIDTHS:
            arguments = (index, real, index, double, double, double, double, index, double, index, 2, 9)
            yield smo_steps.smo_program, arguments, smo_steps.build_options(real, width)


def usage(cubin):
    tool = Path(triton.__file__).parent / "backends/nvidia/bin/cuobjdump"
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        Path(file.name).write_bytes(cubin)
        report = subprocess.run([tool, "-res-usage", file.name], capture_output=True, text=True, check=True).stdout
    return {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", report)}


if __name__ == "__main__":
    triton.runtime.driver.set_active(AbsentGPU(int(sys.argv[1])))
    compiled = [(op, op.warmup(*arguments, grid=(1,), **options)) for op, arguments, options in builds()]
    print(json.dumps([{"op": op.__name__, **usage(build.asm["cubin"])} for op, build in compiled]))
