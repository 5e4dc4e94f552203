"""Fitted estimators to and from scikit-learn's, so that tools such as ONNX export take them."""

import copy
import importlib
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .base import Estimator


class Convertible(Estimator):
    #: The module and the name of scikit-learn's class, which is imported only when it is needed.
    _twin: ClassVar[tuple[str, str]]

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Self:
        """A fitted copy of scikit-learn's estimator of the same name."""
        if not isinstance(fitted, cls._twin_class()):
            kind = type(fitted)
            raise TypeError(
                f"{cls.__name__}.from_sklearn takes a fitted {'.'.join(cls._twin)}, "
                f"not {kind.__module__}.{kind.__name__}."
            )
        check_is_fitted(fitted)
        ours = cls(**copy.deepcopy(fitted.get_params(deep=False)))
        ours.__dict__.update(_learned(fitted))
        return ours

    def to_sklearn(self) -> Any:
        """A fitted copy as scikit-learn's estimator of the same name, which predicts the same.

        A parameter that is "auto" here takes scikit-learn's default, and a Generator gives a seed.
        """
        check_is_fitted(self)
        theirs = self._twin_class()()
        for name in theirs.get_params():
            value = getattr(self, name)
            if not (isinstance(value, str) and value == "auto"):
                setattr(theirs, name, copy.deepcopy(value))
        if isinstance(theirs.random_state, np.random.Generator):
            theirs.random_state = int(theirs.random_state.integers(2**31))
        vars(theirs).update(_learned(self), **dict(self._for_scikit_learn()))
        return theirs

    def _for_scikit_learn(self) -> Iterator[tuple[str, Any]]:
        """The attributes that the twin needs besides ours, or has in another form."""
        raise NotImplementedError

    @classmethod
    def _twin_class(cls) -> Any:
        return getattr(importlib.import_module(cls._twin[0]), cls._twin[1])


def _learned(estimator: Any) -> dict[str, Any]:
    """Its fitted attributes, and the weight behind each centre of a mini-batch fit."""
    names = [name for name in vars(estimator) if name.endswith("_") or name == "_counts"]
    return {name: copy.deepcopy(getattr(estimator, name)) for name in names}
