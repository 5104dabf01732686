import pickle
from dataclasses import replace

import pytest
import torch
from helpers import quick_fit

import vicinal
from vicinal import checks, methods, nn
from vicinal.data import known
from vicinal.methods import registry

CASES = [(m.name, *pair) for m in methods.catalogue() for pair in checks.applicable(m)]


@pytest.mark.parametrize(("method", "check", "task"), CASES)
def test_shared_check(method, check, task):
    checks.CHECKS[check](methods.find(method), task)


@pytest.mark.parametrize("method", methods.catalogue(), ids=lambda method: method.name)
def test_records_are_consistent(method):
    for name, reason in method.exemptions.items():
        assert name.partition(":")[0] in checks.CHECKS
        assert reason.endswith(".")
    for recipe in method.recipes:
        assert known.find(recipe.dataset)
        assert set(recipe.settings) <= {*method.options.names(), *registry.LinkSchedule.names()}


@pytest.mark.parametrize("method", methods.catalogue(), ids=lambda method: method.name)
def test_a_model_can_be_sent_to_workers(method):
    task = method.tasks[0]
    model = quick_fit(**checks._tables(task), target="y", method=method.name, epochs=1)
    assert checks._predict(pickle.loads(pickle.dumps(model)), task).equals(model.predictions)


@pytest.mark.parametrize("task", ["node", "graph"])
def test_the_learning_check_needs_the_graph(task):
    with pytest.raises(AssertionError, match="accuracy"):
        checks.learns_from_edges(methods.find("mlp"), task)


def test_a_users_method_is_registered_and_checked(monkeypatch):
    class Positional(nn.GCNConv):
        def forward(self, graph, x, edge_attr=None):
            return super().forward(graph, x) + torch.arange(graph.num_dst)[:, None]

    monkeypatch.setattr(registry, "_METHODS", dict(registry._METHODS))
    build = methods.stacked(lambda layer, options: Positional(layer.inputs, layer.outputs))
    methods.register(replace(methods.find("gcn"), name="mine", build=build))
    assert isinstance(vicinal.build("mine", 3, 2).last, Positional)
    with pytest.raises(AssertionError):
        checks.check("mine")
    with pytest.raises(vicinal.InputError, match="already registered"):
        methods.register(replace(methods.find("gcn")))
