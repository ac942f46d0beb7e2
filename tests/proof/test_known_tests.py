from donewhen.baseline.known_tests import KnownTests
from donewhen.runners.report import Case, Report


def case(function, parameter=""):
    return Case("uuid", function + parameter, "", "passed", function=function)


def test_a_name_that_looks_random_is_kept_and_a_random_parameter_is_not():
    known = KnownTests.of(Report([case("TestVersion7Monotonicity", "/0x7f12")]))
    assert not known.absent_from([case("TestVersion7Monotonicity", "/0x7f99")])
    assert known.absent_from([case("TestVersion6FromReader", "/0x7f12")]) == ["uuid::TestVersion7Monotonicity/#"]


def test_a_baseline_that_took_such_a_name_for_noise_still_finds_the_test():
    assert not KnownTests({"uuid::#": 1}).absent_from([case("TestVersion7Monotonicity")])
