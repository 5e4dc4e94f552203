"""The examples of docs/estimators.md run, and hold what they assert."""

import re
from pathlib import Path


def test_the_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("\n## ") + 1
    exec("\n".join(examples), {})
