"""Group folds, checked against scikit-learn."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from hazecast.stats.folds import assign_folds


def test_assign_folds_balances_groups_like_group_k_fold():
    labels = np.random.default_rng(0).integers(23, size=500)
    folds = assign_folds(labels, 5)
    splits = GroupKFold(5, shuffle=True, random_state=0).split(labels, groups=labels)
    expected_group_counts = [len(set(labels[test_indices])) for _, test_indices in splits]
    assert [len(set(labels[folds == fold])) for fold in range(5)] == expected_group_counts
    assert all(len(set(folds[labels == label])) == 1 for label in set(labels))


def test_assign_folds_accepts_fewer_groups_than_folds_unlike_group_k_fold():
    labels = np.arange(3).repeat(4)
    assert set(assign_folds(labels, 5)) == {0, 1, 2}
    with pytest.raises(ValueError):
        list(GroupKFold(5).split(labels, groups=labels))
