"""The scikit-learn estimator protocol."""

import inspect
from typing import Any, Self

from hazecast.core.errors import build_unknown_name_error


class Estimator:
    """Base class that makes `sklearn.clone` and `check_is_fitted` work.

    It replaces `sklearn.base.BaseEstimator`, whose import would add about a second to every map.
    A subclass stores its constructor arguments unchanged, and `fit` sets attributes that end in `_`.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor arguments.

        Parameters
        ----------
        deep : bool
            Whether to include the parameters of nested estimators, as `name__parameter`.

        Returns
        -------
        dict
            Values by parameter name.
        """
        parameters = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(parameters.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                parameters |= {f"{name}__{key}": nested for key, nested in value.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Replace constructor arguments. They take effect at the next `fit`.

        Parameters
        ----------
        **parameters
            Values by name. `name__parameter` sets a parameter of a nested estimator.

        Returns
        -------
        Self
            This estimator.
        """
        valid_names = self.get_params(deep=False)
        # A nested estimator is replaced before its own parameters are set.
        for key in sorted(parameters, key=lambda key: "__" in key):
            name, _, nested_name = key.partition("__")
            if name not in valid_names:
                raise build_unknown_name_error("parameter", name, valid_names)
            if nested_name:
                getattr(self, name).set_params(**{nested_name: parameters[key]})
            else:
                setattr(self, name, parameters[key])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from hazecast.core.not_fitted import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} has not been fitted; call fit(study) first")
