"""Compiles the model in the current folder with tl2cgen and lleaves, and times their batches.

`inference.py` runs this in the peers' own environment. It prints seconds per batch, as JSON.
"""

import json
from pathlib import Path

import lleaves
import numpy as np
import tl2cgen
import treelite

from timing import best_times

x, contenders = np.load("batch.npy"), {}
if not Path("tl2cgen.so").exists():
    if Path("model.txt").exists():
        model = treelite.frontend.load_lightgbm_model("model.txt")
    else:
        model = treelite.frontend.load_xgboost_model("model.json")
    tl2cgen.export_lib(model, "gcc", "./tl2cgen.so", {"parallel_comp": 16})
predictor = tl2cgen.Predictor("./tl2cgen.so", nthread=1)
matrix = tl2cgen.DMatrix(x, dtype=predictor.threshold_type)
contenders["tl2cgen"] = lambda: predictor.predict(matrix)
if Path("model.txt").exists():
    compiled, wide = lleaves.Model("model.txt"), x.astype(np.float64)
    compiled.compile(cache="lleaves.o")
    contenders["lleaves"] = lambda: compiled.predict(wide, n_jobs=1)
print(json.dumps(best_times(contenders, 3)))
