import re
from pathlib import Path


def test_the_examples_of_the_manual_run():
    page = (Path(__file__).parents[2] / "docs" / "selection.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    exec("".join(examples), {})
