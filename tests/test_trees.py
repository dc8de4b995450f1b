import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from causalci.learners import metrics
from causalci.learners.choice import rank_weights
from causalci.learners.features import expand
from causalci.learners.learner import Forest
from causalci.learners.splits import Splits, draw_splits
from causalci.learners.task import Numbers, indicators
from causalci.learners.trees import bin_features
from causalci.learners.tuning import best_settings
from causalci.table.table import Column

TREE = Forest(1, None, 2, 1, None, bootstrap=False, max_bins=256)


def predict(forest, features, targets, train, test, n_x=1, seed=0):
    splits = Splits(*(np.array([rows], dtype=np.uint32) for rows in (train, test)))
    return forest.predict(forest.encode(features)[None], n_x, Numbers(targets), splits, seed)[0, 0]


def plain_tree(codes, targets, unseen, depth, least):
    """Tries every cut of every feature, by the definition of the squared error."""
    best, choice = np.inf, None
    for feature, values in enumerate(codes if depth else []):
        present = np.unique(values).tolist()
        for low, high in zip(present, present[1:]):  # noqa: RUF007
            sides = targets[:, values <= low], targets[:, values > low]
            error = sum(side.var(axis=1).sum() * side.shape[1] for side in sides)
            if min(side.shape[1] for side in sides) >= least and error < best:
                best, choice = error, (feature, (low + high - 1) // 2)
    out = np.repeat(targets.mean(axis=1, keepdims=True), unseen.shape[1], axis=1)
    if choice:
        feature, cut = choice
        for side in np.less_equal, np.greater:
            own, new = side(codes[feature], cut), side(unseen[feature], cut)
            out[:, new] = plain_tree(
                codes[:, own], targets[:, own], unseen[:, new], depth - 1, least
            )
    return out


@pytest.mark.parametrize(("outputs", "depth", "least"), [(1, 1, 1), (1, 4, 12), (3, 3, 15)])
def test_tree_matches_its_plain_twin(outputs, depth, least):
    rng = np.random.default_rng(depth)
    features = rng.normal(size=(4, 400))
    targets = np.sin(2 * features[:outputs]) * features[3] + rng.normal(size=(outputs, 400))
    tree = TREE.with_params({"max_depth": depth, "min_samples_leaf": least, "max_bins": 24})
    codes = tree.encode(features)
    expected = plain_tree(codes[:, :300], targets[:, :300], codes[:, 300:], depth, least)
    assert predict(tree, features, targets, range(300), range(300, 400)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_depth": 3}, {"min_samples_split": 40}, {"min_samples_leaf": 0.05}],
    ids=str,
)
def test_tree_matches_scikit_learn_when_every_value_has_a_bin(settings):
    rng = np.random.default_rng(0)
    features = rng.integers(60, size=(3, 500)).astype(float)
    targets = np.sin(features[:2] / 9) + rng.normal(size=(2, 500))
    expected = DecisionTreeRegressor(**settings).fit(features.T, targets.T).predict(features.T)
    found = predict(TREE.with_params(settings), features, targets, range(500), range(500))
    assert found == pytest.approx(expected.T)


def test_tree_on_indicators_is_a_gini_classifier():
    rng = np.random.default_rng(0)
    features = rng.integers(100, size=(3, 600)).astype(float)
    classes = np.digitize(features[0] - features[1] + 30 * rng.normal(size=600), [-30, 30])
    expected = DecisionTreeClassifier(max_depth=2).fit(features.T, classes)
    tree = TREE.with_params({"max_depth": 2})
    found = predict(tree, features, indicators(classes), range(600), range(600))
    assert found == pytest.approx(expected.predict_proba(features.T).T)


def test_forest_predicts_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(6, 1000))
    y = np.sin(2 * features[0]) + features[1] * features[2] + 0.5 * rng.normal(size=1000)
    peer = RandomForestRegressor(80, max_features="sqrt", min_samples_split=5, random_state=0)
    theirs = peer.fit(features.T[:500], y[:500]).predict(features.T[500:])
    ours = predict(Forest(80), features, y[None], range(500), range(500, 1000))[0]
    assert metrics.rmse(y[500:], ours) == pytest.approx(metrics.rmse(y[500:], theirs), rel=0.05)


def test_x_first_hurdle_and_shrinkage():
    features = np.random.default_rng(0).normal(size=(2, 400))
    targets, rows = np.sign(features[1:]) + 3, range(400)
    stump = TREE.with_params({"max_depth": 1})

    def error(**settings):
        found = predict(stump.with_params(settings), features, targets, rows, rows)
        return metrics.rmse(targets, found)

    assert error() < 0.1
    assert error(shrinkage=0.5) == pytest.approx(0.5, abs=0.02)
    assert error(x_first=True) > 0.9
    assert error(x_first=True, max_depth=2) < 0.2
    assert error(x_first=True, max_depth=2, z_hurdle=1e4) > 0.9


def test_constant_features_and_targets_give_the_mean():
    rows, varied = range(30), np.arange(30.0)[None]
    assert predict(TREE, np.ones((2, 30)), varied, rows, rows) == pytest.approx(14.5)
    assert predict(Forest(5), varied, np.full((1, 30), 0.1), rows, rows) == pytest.approx(0.1)


def test_bins_are_even_and_keep_rare_values_apart():
    values = np.random.default_rng(0).permutation(1000).astype(float)
    even, flag, mostly_zero = bin_features(
        np.array([np.exp(values / 50), values == 7, np.maximum(values - 950, 0)]), 10
    )
    assert (even == values // 100).all()
    assert (flag == (values == 7)).all()
    assert (mostly_zero == (values > 950)).all()


def test_splits_are_disjoint_stratified_and_rotate():
    rows, classes = np.arange(50, 150), np.arange(150) % 5 // 4
    splits = draw_splits(np.random.default_rng(0), rows, 8, 0.25, classes, rotate=True)
    assert (np.sort(np.hstack([splits.train, splits.test])) == rows).all()
    assert (np.bincount(splits.test.ravel())[rows] == 2).all()
    assert np.abs(classes[splits.test].sum(axis=1) - 5).max() <= 1
    held, means = splits.pool(splits.test[:, None] * 2.0)
    assert (held == rows).all()
    assert (means == 2 * rows).all()


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([1, 2, 1], 200)
    classes = (probabilities * rng.random((200, 3))).argmax(axis=1)
    kappa = reference.cohen_kappa_score(classes, probabilities.argmax(axis=1))
    assert metrics.kappa(classes, probabilities) == pytest.approx(kappa)
    loss = reference.log_loss(classes, probabilities)
    assert metrics.log_loss(classes, probabilities) == pytest.approx(loss)
    error = reference.root_mean_squared_error(classes, probabilities[:, 0])
    assert metrics.rmse(classes, probabilities[:, 0]) == pytest.approx(error)


def test_features_are_powers_products_and_indicators():
    rng, rows = np.random.default_rng(0), np.arange(90)
    a, b = (Column(name, rng.normal(5, 2, 90)) for name in "ab")
    columns = [a, b, Column("c", rows % 3.0, 3)]
    assert len(expand(columns, rows)) == 5
    features = expand(columns, rows, 3, True)
    assert len(features) == 5 + 4 + 1
    assert np.corrcoef(features[6], features[0] ** 3)[0, 1] == pytest.approx(1)
    assert np.corrcoef(features[-1], features[0] * features[1])[0, 1] == pytest.approx(1)


def test_neighbour_weights_fall_and_sum_to_one():
    weights = rank_weights(4, np.zeros((2, 15)))
    assert weights.sum(axis=1) == pytest.approx(1)
    assert (np.diff(weights) < 0).all()


@pytest.mark.parametrize(("signal", "depth"), [(0.0, 1), (30.0, 8)])
def test_tuning_matches_depth_to_the_signal(signal, depth):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1, 500))
    outcome = Numbers(signal * features + rng.normal(size=500))
    splits = draw_splits(rng, np.arange(500), 5, 0.2)
    options = [{"max_depth": 8}, {"max_depth": 1}]
    assert best_settings(TREE, options, features, 1, outcome, splits, 0) == {"max_depth": depth}
