import hashlib
import json

import torchsvm
from tests.files.released import ANSWERS, FOLDER, cases, record
from torchsvm.persist.file import VERSION

known = json.loads(ANSWERS.read_text())
current = [key for key in known if key.partition(".")[0] == str(VERSION)]
new = {name: case for name, case in cases().items() if not any(name in known[key]["models"] for key in current)}
if not new:
    raise SystemExit(f"Every case has a file of version {VERSION} already.")
key = f"{VERSION}.{len(current)}".removesuffix(".0")
fitted = {name: (model.fit(X, y), X) for name, (model, X, y) in new.items()}
path = FOLDER / f"version-{key}.tsvm"
torchsvm.save(fitted, path)
records = {name: record(model, X) for name, (model, X) in fitted.items()}
known[key] = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "models": records}
ANSWERS.write_text(json.dumps(known) + "\n")
