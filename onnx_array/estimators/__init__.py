"""Fitted scikit-learn estimators on traced values. scikit-learn is imported only once one is given."""

from . import clusters, composite, encoders, ensembles, imputers, meta, neighbours, svm, transformers, trees
from .calls import Calls, is_estimator
