import re

import pytest

from tests.support.reference import ROOT

EXAMPLES = {
    f"{page.name}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_the_example_runs_and_prints(code, capsys):
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out
