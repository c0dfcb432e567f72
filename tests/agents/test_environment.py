"""The environment for agents, and the two explorers."""

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import blicket
from blicket import BlicketError
from blicket.agents import BlicketEnv, ideal_explorer, play, random_explorer


@pytest.mark.filterwarnings("error")
def test_gymnasium_accepts_the_environment():
    check_env(gymnasium.make("blicket/Blicket-v0", noise=0.1).unwrapped)


def test_the_machine_follows_its_rule_and_shows_nothing_else():
    env, seen, truths = BlicketEnv(), {}, set()
    for seed in range(40):
        start = env.reset(seed=seed)
        observation, *rest = env.step("test A B")
        assert rest == [0, False, False, {}]
        went, shown = observation["outcomes"][0], repr((start, observation, env.render()))
        assert seen.setdefault(went, shown) == shown  # whatever the truth is
        _, reward, ended, _, truth = env.step("Let me think.\nAnswer: conjunctive A, B.")
        assert ended
        assert went == (truth["blickets"][:2].sum() >= truth["needed"])
        assert reward == ((truth["blickets"] == [1, 1, 0, 0]).sum() + (truth["needed"] == 2)) / 5
        truths.add(repr(truth))
    assert len(truths) > 8


def test_noise_and_the_limit_on_tests():
    env = BlicketEnv(tests=1000, noise=0.2)
    env.reset(seed=0)
    for _ in range(1000):
        observation, *_ = env.step("test none")
    assert observation["outcomes"].mean() == pytest.approx(0.2, abs=0.04)
    assert env.step("test A")[1:4] == (0, False, True)
    with pytest.raises(BlicketError, match="reset"):
        env.step("test A")


@pytest.mark.parametrize("action", ["test Z", "answer A B", "", [0, 1], [3, 0, 0, 0, 0], [0, 0.5, 0, 0, 0]])
def test_a_bad_action_is_refused_and_costs_nothing(action):
    env = BlicketEnv()
    env.reset(seed=0)
    with pytest.raises(BlicketError):
        env.step(action)
    assert env.step([0, 1, 0, 0, 0])[0]["used"] == 1


@pytest.mark.parametrize(
    "bad", [{"objects": 11}, {"blickets": 1}, {"rules": ["or"]}, {"noise": 2}, {"tests": 0}]
)
def test_bad_environments(bad):
    with pytest.raises(BlicketError):
        BlicketEnv(**bad)


def test_the_ideal_explorer_beats_the_random_one():
    env = BlicketEnv(tests=6)
    agents = {"ideal": ideal_explorer(env), "random": random_explorer(env), "silent": lambda _: "test none"}
    log = play(env, agents, episodes=10)
    truths = log.responses.filter(like="true_").to_numpy().reshape(3, 10, -1)
    assert (truths == truths[0]).all()
    result = blicket.score(*log, priors=())
    scores = result.scores.set_index("group")
    assert scores.efficiency["ideal"] == pytest.approx(1)
    assert scores.efficiency["silent"] < scores.efficiency["random"] < 0.8
    assert scores.accuracy["ideal"] > scores.accuracy["random"]
    assert scores.judgments["silent"] == 0
    assert "judged no object: 10" in result.notes[-1]


def test_explorers_call_a_machine_with_one_blicket_disjunctive():
    env = BlicketEnv(objects=3, blickets=1, tests=12, rules="disjunctive")
    log = play(env, {"ideal": ideal_explorer(env), "random": random_explorer(env)}, episodes=4)
    assert set(log.responses.rule) == {"disjunctive"}


@pytest.mark.parametrize("reply", ["Hm.\r\n**Test: A and C**\r\n", "```\ntest ac\n```", "test\tC, A."])
def test_replies_as_language_models_write_them(reply):
    assert BlicketEnv().parse(reply).tolist() == [0, 1, 0, 1, 0]
