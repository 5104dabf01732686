import re
from pathlib import Path

from vicinal import methods
from vicinal.data import known
from vicinal.data.example import write_example
from vicinal.methods import registry

DOCS = Path(__file__).parents[1] / "docs"


def test_the_python_examples_run(monkeypatch):
    methods.catalogue()
    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))
    write_example("demo")
    names = {}
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S)), names
    )
    assert (len(names["table"]), names["two_rows"].shape) == (900, (2, 4))


def test_every_method_recipe_and_known_set_is_documented():
    listed, results, data = (
        (DOCS / f"{page}.md").read_text() for page in ("methods", "results", "data")
    )
    for method in methods.catalogue():
        assert f"| `{method.name}` |" in listed
        assert method.recipes
        for recipe in method.recipes:
            assert (
                f"`{method.name} {recipe.name or recipe.dataset}`" in results
                or method.name == "mlp"
            )
    assert all(f"`{name}`" in data for name in known.DATASETS)
