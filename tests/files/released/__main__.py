import json

import torchsvm
from tests.files.released import ANSWERS, FOLDER, cases
from tests.files.test_model_file import answers
from torchsvm.persist.file import VERSION

known = json.loads(ANSWERS.read_text())
own = [key for key in known if key.partition(".")[0] == str(VERSION)]
new = {name: case for name, case in cases().items() if not any(name in known[key] for key in own)}
if not new:
    raise SystemExit(f"Every case has a file of version {VERSION} already.")
key, fitted = (
    f"{VERSION}.{len(own)}".removesuffix(".0"),
    {name: (model.fit(X, y), X) for name, (model, X, y) in new.items()},
)
torchsvm.save(fitted, FOLDER / f"version-{key}.tsvm")
known[key] = {name: answers(*both).round(9).tolist() for name, both in fitted.items()}
ANSWERS.write_text(json.dumps(known) + "\n")
