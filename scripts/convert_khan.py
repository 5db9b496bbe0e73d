"""Rebuild torchsvm/datasets/khan.npz: `pip download --no-deps ISLP==0.6.0`, then pass the wheel's path."""

import sys
import zipfile
from pathlib import Path

import numpy as np

TUMOURS = np.array(["BL", "EWS", "NB", "RMS"])  # ISLP numbers them from 1.


def main(wheel: str) -> None:
    arrays = {}
    with zipfile.ZipFile(wheel) as archive:
        for split in ("train", "test"):
            X, y = (np.loadtxt(archive.open(f"ISLP/data/Khan_{v}{split}.csv"), delimiter=",", skiprows=1) for v in "xy")
            arrays[f"{split}_thousandths"] = np.round(1000 * X).astype(np.int16)
            arrays[f"{split}_labels"] = TUMOURS[y.astype(int) - 1]
    np.savez_compressed(Path(__file__).parents[1] / "torchsvm/datasets/khan.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main(sys.argv[1])
