"""The registry of map methods.

To add one, write a module in this package that defines `METHOD`, and list it in `METHODS`.
"""

from functools import partial
from importlib import import_module

from hazecast.core.errors import InputError, build_unknown_name_error
from hazecast.mapping.methods.base import MapMethod
from hazecast.mapping.methods.guanzhong import GuanzhongMethod
from hazecast.mapping.methods.regression import RegressionModel, Regressor

type MethodLike = str | MapMethod | Regressor


def _import_method(module_name: str) -> MapMethod:
    return import_module(f"{__name__}.{module_name}").METHOD


METHODS = {
    method.name: method
    for method in [
        _import_method("geostatistical"),
        _import_method("kriging"),
        _import_method("idw"),
        GuanzhongMethod().method,
    ]
}


def resolve_method(method: MethodLike) -> MapMethod:
    """Return the map method that a name or a regressor denotes.

    Parameters
    ----------
    method : str, MapMethod or regressor
        A key of `METHODS` in any case, a method, or an instance with `fit` and `predict`.

    Returns
    -------
    MapMethod

    Raises
    ------
    InputError
        If `method` is none of these.
    """
    if isinstance(method, MapMethod):
        return method
    if isinstance(method, str):
        if method.lower() not in METHODS:
            raise build_unknown_name_error("method", method, METHODS)
        return METHODS[method.lower()]
    if isinstance(method, type) or not isinstance(method, Regressor):
        raise InputError(
            f"method must be one of {list(METHODS)} or a regressor instance with fit() and predict(), "
            f"such as Ridge(); got {method!r}"
        )
    return MapMethod(type(method).__name__, partial(RegressionModel.fit, method), interpolates=False)
