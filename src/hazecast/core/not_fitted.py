"""`NotFittedError`, in its own module so that scikit-learn is imported only when it is raised."""

import sklearn.exceptions

from hazecast.core.errors import InputError


class NotFittedError(InputError, sklearn.exceptions.NotFittedError):
    """An estimator was used before `fit`."""
