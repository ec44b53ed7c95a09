from miner.runner.proxy.usage import add_usage


def test_a_number_too_large_for_a_count_is_not_summed():
    earlier, later = {"tokens": 3, "cost": 10**400, "discount": -1}, {"tokens": 4, "cost": 0.5, "discount": -2}
    assert add_usage(earlier, later) == {"tokens": 7, "cost": 0.5, "discount": -3}
