"""From what a model file holds back to a model."""

from typing import Any

from torch import Tensor

from vicinal import methods
from vicinal.api.auto.ensembles import Ensemble, LinkEnsemble, Member, RatingEnsemble
from vicinal.api.model import KEPT, Model
from vicinal.api.pair_models import LinkModel, RatingModel
from vicinal.data.encoding import Encoding
from vicinal.methods import Shape
from vicinal.training.runtime import seeded
from vicinal.training.schedule import schedule_for

_SINGLE: dict[str, type[Model]] = {"link": LinkModel, "rating": RatingModel}
_BLENDED: dict[str, Any] = {"link": LinkEnsemble, "rating": RatingEnsemble}


def _take(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix): state.pop(name)
        for name in list(state)
        if name.startswith(prefix)
    }


def unpacked(saved: dict[str, Any], state: dict[str, Tensor]) -> Model:
    arrays = {name: values.numpy() for name, values in _take(state, KEPT).items()}
    method, shape = methods.find(saved["method"]), Shape.from_json(saved["shape"])
    options, schedule = (
        method.options.of(saved["options"]),
        schedule_for(shape.task).of(saved["schedule"]),
    )
    common = method.name, shape, options, schedule, Encoding.from_json(saved["encoding"], arrays)
    if "members" in saved:
        members = [
            Member(name, view, weight, elsewhere, unpacked(own, _take(state, f"member{place}/")))
            for place, (name, view, weight, elsewhere, own) in enumerate(saved["members"])
        ]
        model = _BLENDED.get(shape.task, Ensemble)(*common, members[saved["lead"]].model.network)
        model.members, model.lead, model.rules = members, saved["lead"], saved["rules"]
    else:
        with seeded(0):
            network = method.network(shape, options, schedule)
        network.load_state_dict(state)
        model = _SINGLE.get(shape.task, Model)(*common, network.eval())
    model.metrics = saved["metrics"]
    if saved.get("kept") is not None:
        model.restore(saved["kept"], arrays)
    return model
