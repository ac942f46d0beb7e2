from donewhen.goal.runners.report import Case, Report
from donewhen.proof.baseline.known_tests import KnownTests


def case(function, parameter=""):
    return Case("uuid", function + parameter, "", "passed", function=function)


def test_a_name_that_looks_random_is_kept_and_a_random_parameter_is_not():
    known = KnownTests.of(Report([case("TestVersion7Monotonicity", "/0x7f12")]))
    assert not known.absent_from([case("TestVersion7Monotonicity", "/0x7f99")])
    assert known.absent_from([case("TestVersion6FromReader", "/0x7f12")]) == ["uuid::TestVersion7Monotonicity/#"]


def test_a_baseline_that_took_such_a_name_for_noise_still_finds_the_test():
    assert not KnownTests({"uuid::#": 1}).absent_from([case("TestVersion7Monotonicity")])


def test_ids_that_hold_secrets_are_stored_masked_and_still_told_apart(monkeypatch):
    monkeypatch.setenv("A_KEY", "postgres")
    monkeypatch.setenv("B_KEY", "mariadbs")
    both = [case("test_login", "[postgres]"), case("test_login", "[mariadbs]")]
    stored, of_an_older_release = KnownTests.of(Report(both)).masked(), KnownTests({"uuid::test_login[***]": 2})
    assert "postgres" not in str(stored.dump())
    for known in (stored, of_an_older_release):
        assert not known.unmasked(both).absent_from(both)
        assert len(known.unmasked(both[:1]).absent_from(both[:1])) == 1
    monkeypatch.delenv("A_KEY")
    assert not stored.unmasked(both).absent_from(both)
