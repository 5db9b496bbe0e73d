import json

import torchsvm
from tests.files.released import ANSWERS, FOLDER, cases
from tests.files.test_model_file import answers
from torchsvm.persist.file import VERSION

if (path := FOLDER / f"version-{VERSION}.tsvm").exists():
    raise SystemExit(f"{path.name} is released, and has to stay as it is.")
fitted = {name: (model.fit(X, y), X) for name, (model, X, y) in cases().items()}
torchsvm.save(fitted, path)
known = json.loads(ANSWERS.read_text()) if ANSWERS.exists() else {}
known[str(VERSION)] = {name: answers(*both).round(9).tolist() for name, both in fitted.items()}
ANSWERS.write_text(json.dumps(known) + "\n")
